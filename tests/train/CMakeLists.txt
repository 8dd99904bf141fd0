perceptile_add_tests(train SOURCES committee_test.cpp holdout_test.cpp net_test.cpp rank_test.cpp recipe_test.cpp
  run_test.cpp table_test.cpp trainer_test.cpp LIBRARIES perceptile::run)
target_compile_definitions(test-train PRIVATE PERCEPTILE_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
