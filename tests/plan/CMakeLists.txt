perceptile_add_tests(plan SOURCES plan_test.cpp)
