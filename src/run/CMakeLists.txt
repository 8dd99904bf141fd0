perceptile_add_folder(
  SOURCES checkpoint.cpp ensemble.cpp layout.cpp members.cpp metrics.cpp rank.cpp recipe_flags.cpp record.cpp run.cpp
    run_folder.cpp summary.cpp training_plan.cpp
  USES engine kernels model train util
  LINKS ${PERCEPTILE_JSON} Threads::Threads)
add_library(perceptile::run ALIAS perceptile_run)
target_link_libraries(perceptile_run PUBLIC perceptile::core)
