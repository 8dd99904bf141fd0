find_package(CLI11 2.1 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

add_executable(perceptile
  perceptile/console.cpp
  perceptile/deform.cpp
  perceptile/eval.cpp
  perceptile/inputs.cpp
  perceptile/inspect.cpp
  perceptile/json_output.cpp
  perceptile/main.cpp
  perceptile/progress_display.cpp
  perceptile/text_output.cpp
  perceptile/train.cpp)
perceptile_source_target(perceptile)
target_compile_definitions(perceptile PRIVATE PERCEPTILE_VERSION="${PROJECT_VERSION}")
target_link_libraries(perceptile PRIVATE perceptile::core perceptile::io CLI11::CLI11 nlohmann_json::nlohmann_json)
# The library does the work. This code takes no time to run, but long to optimise.
target_compile_options(perceptile PRIVATE -O0)
