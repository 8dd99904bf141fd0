perceptile_add_tests(plan SOURCES fused_plan_test.cpp obstacle_test.cpp plan_test.cpp registry_test.cpp sweep_policy_test.cpp)
