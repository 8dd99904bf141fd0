find_package(CLI11 2.1 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

add_subdirectory(common)
add_subdirectory(${PROJECT_SOURCE_DIR}/src/report report)

add_executable(perceptile
  perceptile/deform.cpp
  perceptile/eval.cpp
  perceptile/inputs.cpp
  perceptile/inspect.cpp
  perceptile/json_output.cpp
  perceptile/main.cpp
  perceptile/members.cpp
  perceptile/members_summary.cpp
  perceptile/output_file.cpp
  perceptile/outside_kernels.cpp
  perceptile/picture_files.cpp
  perceptile/predict.cpp
  perceptile/progress_display.cpp
  perceptile/report.cpp
  perceptile/run_record.cpp
  perceptile/text_output.cpp
  perceptile/train.cpp
  perceptile/train_recipe.cpp
  perceptile/voters.cpp)
perceptile_source_target(perceptile)
target_compile_definitions(perceptile PRIVATE PERCEPTILE_VERSION="${PROJECT_VERSION}")
target_link_libraries(perceptile PRIVATE perceptile_app_common perceptile_report perceptile::io)
# The library does the work. This code takes no time to run, but long to optimise.
target_compile_options(perceptile PRIVATE -O0 ${PERCEPTILE_LIGHT_SANITIZING})
perceptile_link_opencv_statically(perceptile)
