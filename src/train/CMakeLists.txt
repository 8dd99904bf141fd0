perceptile_add_folder(PART_OF core
  SOURCES class_weights.cpp classes.cpp committee.cpp device_net.cpp device_split.cpp ensemble_scores.cpp epoch_loop.cpp
    evaluation.cpp group_folds.cpp holdout.cpp initial_net.cpp loaded_members.cpp model_scores.cpp names.cpp net.cpp
    pipeline.cpp presets.cpp preview.cpp recipe.cpp recipe_for_data.cpp recipe_json.cpp schedule.cpp trainer.cpp
    view_checks.cpp
  USES engine kernels model util
  LINKS ${PERCEPTILE_JSON} OpenMP::OpenMP_CXX Threads::Threads)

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
target_include_directories(perceptile_train PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
