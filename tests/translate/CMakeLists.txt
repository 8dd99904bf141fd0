if(NOT TARGET perceptile-translate OR CMAKE_BUILD_TYPE STREQUAL Sanitize)
  return()
endif()

add_subdirectory(compiler)

file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
foreach(script IN LISTS scripts)
  string(REGEX REPLACE ".*/test_(.*)\\.py" "\\1" part ${script})
  add_test(NAME "translate: ${part}" COMMAND ${PROJECT_SOURCE_DIR}/tests/support/run_pytest ${script})
  set_tests_properties("translate: ${part}" PROPERTIES COST 1000 LABELS translate SKIP_RETURN_CODE 77
    ENVIRONMENT PERCEPTILE_BIN=$<TARGET_FILE_DIR:perceptile-translate>)
endforeach()
