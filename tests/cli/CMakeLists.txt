if(NOT TARGET perceptile)
  return()
endif()

# So that building the tests alone also builds what these run.
add_custom_target(test-cli ALL DEPENDS perceptile)

add_test(NAME cli COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run)
set_tests_properties(cli PROPERTIES
  LABELS cli SKIP_RETURN_CODE 77 ENVIRONMENT PERCEPTILE_BIN=$<TARGET_FILE:perceptile>)
