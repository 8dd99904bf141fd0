if(NOT TARGET perceptile-bench OR CMAKE_BUILD_TYPE STREQUAL Sanitize)
  return()
endif()

add_test(NAME "bench: shapes"
  COMMAND ${PROJECT_SOURCE_DIR}/tests/support/run_pytest ${CMAKE_CURRENT_SOURCE_DIR}/test_shapes.py)
set_tests_properties("bench: shapes" PROPERTIES LABELS bench SKIP_RETURN_CODE 77
  ENVIRONMENT PERCEPTILE_BENCH=$<TARGET_FILE:perceptile-bench>)
