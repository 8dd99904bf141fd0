add_library(perceptile_tester STATIC
  branches.cpp explorer.cpp roles.cpp search.cpp signature.cpp sketch.cpp tester.cpp timed_inputs.cpp)
perceptile_source_target(perceptile_tester USES reference sys testbed translate util)
target_link_libraries(perceptile_tester PUBLIC perceptile_translate perceptile_testbed)
