find_package(nlohmann_json 3.11 REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

# Each file in data/recipes becomes one entry of the table in presets.cpp.
file(GLOB recipes CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/data/recipes/*.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${recipes})
set(presets "")
foreach(recipe IN LISTS recipes)
  cmake_path(GET recipe STEM name)
  file(READ ${recipe} json)
  string(APPEND presets "{\"${name}\", R\"json(${json})json\"},\n")
endforeach()
file(CONFIGURE OUTPUT presets.inc CONTENT "@presets@" @ONLY)
set_source_files_properties(presets.cpp TARGET_DIRECTORY perceptile_core
  PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
# It takes no time to run, but long to optimise.
set_source_files_properties(recipe_json.cpp TARGET_DIRECTORY perceptile_core PROPERTIES COMPILE_OPTIONS -O0)

target_sources(perceptile_core PRIVATE
  ballot.cpp
  checkpoint.cpp
  committee.cpp
  device.cpp
  device_split.cpp
  epoch_loop.cpp
  evaluation.cpp
  file_lock.cpp
  group_folds.cpp
  holdout.cpp
  initial_net.cpp
  launcher.cpp
  make_backend.cpp
  metrics.cpp
  presets.cpp
  recipe.cpp
  recipe_json.cpp
  run.cpp
  run_folder.cpp
  schedule.cpp
  slurm.cpp
  trainer.cpp)
target_link_libraries(perceptile_core PRIVATE
  $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> OpenMP::OpenMP_CXX Threads::Threads ZLIB::ZLIB)
