if(NOT TARGET perceptile_shim_runtime)
  return()
endif()

# Like the testbed's worker, it gets AddressSanitizer only from its environment.
add_executable(shim-runner runner.cpp)
perceptile_test_target(shim-runner)
target_compile_options(shim-runner PRIVATE -fno-sanitize=all)
target_link_options(shim-runner PRIVATE -fno-sanitize=all)
target_link_libraries(shim-runner PRIVATE ${CMAKE_DL_LIBS})

perceptile_add_tests(shim SOURCES shim_test.cpp LIBRARIES perceptile_shim_build)
add_dependencies(test-shim shim-runner perceptile_shim_runtime)
target_compile_definitions(test-shim PRIVATE
  SHIM_SOURCE="${PROJECT_SOURCE_DIR}"
  SHIM_GENERATED="$<TARGET_PROPERTY:perceptile_shim_runtime,GENERATED_FOLDER>"
  SHIM_RUNNER="$<TARGET_FILE:shim-runner>"
  SHIM_RUNTIME="$<TARGET_PROPERTY:perceptile_shim_runtime,FILE>")
