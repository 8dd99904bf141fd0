perceptile_add_folder(
  SOURCES checkpoint.cpp launcher.cpp metrics.cpp run.cpp run_folder.cpp slurm.cpp
  USES engine model reference train util
  LINKS ${PERCEPTILE_JSON} Threads::Threads)
target_link_libraries(perceptile_run PUBLIC perceptile::core)
