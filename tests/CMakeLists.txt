find_package(Catch2 REQUIRED)
include(Catch)

add_library(perceptile_test_main STATIC support/main.cpp)
target_include_directories(perceptile_test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(perceptile_test_main PUBLIC Catch2::Catch2)
# Catch2 is not under test.
target_compile_options(perceptile_test_main PRIVATE "$<$<CONFIG:Sanitize>:-g0;-fno-sanitize=all>")

set(PERCEPTILE_OMITTED_SUITES "" CACHE STRING "Suites to leave out, as when another build runs them")

# perceptile_add_tests(NAME SOURCES file... [LIBRARIES target...]) builds the program test-NAME and registers each
# of its cases under the label NAME.
function(perceptile_add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(test-${name} ${arg_SOURCES})
  perceptile_test_target(test-${name})
  # The linker keeps the first copy of an inline function, so the copies without sanitizers come last.
  target_link_libraries(test-${name} PRIVATE ${arg_LIBRARIES} perceptile::core perceptile_test_main)
  target_compile_options(test-${name} PRIVATE ${PERCEPTILE_LIGHT_SANITIZING})
  if(name IN_LIST PERCEPTILE_OMITTED_SUITES)
    set_target_properties(test-${name} PROPERTIES EXCLUDE_FROM_ALL ON)
    return()
  endif()
  catch_discover_tests(test-${name} TEST_PREFIX "${name}: "
    PROPERTIES LABELS ${name} SKIP_RETURN_CODE 77 ENVIRONMENT PERCEPTILE_OFFLINE=1)
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
