# A library built with sanitizers can only be linked by a program that has them too.
if(NOT TARGET perceptile OR NOT PERCEPTILE_INSTALL OR CMAKE_BUILD_TYPE STREQUAL "Sanitize")
  return()
endif()

foreach(part examples fetch_content install toolkit)
  add_test(NAME "package: ${part}"
    COMMAND ${PROJECT_SOURCE_DIR}/tests/support/run_pytest ${CMAKE_CURRENT_SOURCE_DIR}/test_${part}.py)
  set_tests_properties("package: ${part}" PROPERTIES
    COST 500 LABELS package SKIP_RETURN_CODE 77 ENVIRONMENT PERCEPTILE_BUILD=${PROJECT_BINARY_DIR})
endforeach()
