find_package(Catch2 REQUIRED)
include(Catch)

add_library(perceptile_test_main STATIC support/main.cpp)
target_include_directories(perceptile_test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(perceptile_test_main PUBLIC Catch2::Catch2)
set_source_files_properties(support/main.cpp PROPERTIES COMPILE_OPTIONS -O0)

# perceptile_add_tests(NAME SOURCES file... [LIBRARIES target...]) builds the program test-NAME and registers each
# of its cases under the label NAME.
function(perceptile_add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(test-${name} ${arg_SOURCES})
  perceptile_internal_target(test-${name})
  target_link_libraries(test-${name} PRIVATE perceptile_test_main perceptile::core ${arg_LIBRARIES})
  catch_discover_tests(test-${name} TEST_PREFIX "${name}: "
    PROPERTIES LABELS ${name} SKIP_RETURN_CODE 77 ENVIRONMENT PERCEPTILE_OFFLINE=1)
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
