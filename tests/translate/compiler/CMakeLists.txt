add_executable(test-compile compile.cpp)
perceptile_test_target(test-compile)
target_link_libraries(test-compile PRIVATE perceptile_translate)
