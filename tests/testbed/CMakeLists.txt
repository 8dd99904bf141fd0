if(NOT TARGET perceptile-testbed OR CMAKE_BUILD_TYPE STREQUAL Sanitize)
  return()
endif()

perceptile_add_tests(testbed
  SOURCES chat_test.cpp gpu_turn_test.cpp operations_test.cpp search_test.cpp LIBRARIES perceptile_testbed)

# They use a GPU if there is one, and otherwise the host shim.
foreach(part api_key bundles check claims corpus commands device optimize timing)
  add_test(NAME "testbed: ${part}"
    COMMAND ${PROJECT_SOURCE_DIR}/tests/support/run_pytest ${CMAKE_CURRENT_SOURCE_DIR}/test_${part}.py)
  set_tests_properties("testbed: ${part}" PROPERTIES COST 2000 LABELS testbed SKIP_RETURN_CODE 77
    ENVIRONMENT PERCEPTILE_BIN=$<TARGET_FILE_DIR:perceptile-testbed>)
endforeach()
set_tests_properties("testbed: timing" PROPERTIES RUN_SERIAL ON)
