perceptile_add_tests(plan SOURCES obstacle_test.cpp plan_test.cpp sweep_policy_test.cpp)
# The tests' own code does little work, and optimising it would double the time to build it.
target_compile_options(test-plan PRIVATE -O0)
