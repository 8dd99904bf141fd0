if(NOT TARGET perceptile)
  return()
endif()

# So that building the tests alone also builds what these run.
add_custom_target(test-cli ALL DEPENDS perceptile)
if(TARGET perceptile-testbed)
  add_dependencies(test-cli perceptile-testbed)
endif()

add_test(NAME cli COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run)
# It is the longest test, so its cost makes it start first.
set_tests_properties(cli PROPERTIES
  COST 1000 LABELS cli SKIP_RETURN_CODE 77 ENVIRONMENT PERCEPTILE_BIN=$<TARGET_FILE:perceptile>)
