add_executable(test-compile compile.cpp)
perceptile_internal_target(test-compile)
target_link_libraries(test-compile PRIVATE perceptile_translate)
target_compile_options(test-compile PRIVATE -O0)
