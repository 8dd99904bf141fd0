if(NOT TARGET perceptile_python)
  return()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter)
file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file IN LISTS files)
  cmake_path(GET file STEM name)
  string(REPLACE test_ "" name ${name})
  set(labels python)
  if(name STREQUAL gpu)
    list(APPEND labels gpu)
  endif()
  add_test(NAME "python: ${name}" COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${Python_EXECUTABLE} ${file})
  set_tests_properties("python: ${name}" PROPERTIES LABELS "${labels}" SKIP_RETURN_CODE 77 ENVIRONMENT
    "PYTHONPATH=${PROJECT_BINARY_DIR}/python;PERCEPTILE_BUILD=${PROJECT_BINARY_DIR};PERCEPTILE_OFFLINE=1"
    ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${PROJECT_BINARY_DIR}/bin)
endforeach()
