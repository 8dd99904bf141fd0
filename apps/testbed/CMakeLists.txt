find_package(CLI11 2.1 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

add_executable(perceptile-testbed
  baseline_file.cpp json.cpp junit.cpp main.cpp matrix.cpp optimize.cpp suite.cpp text.cpp
  ../perceptile/console.cpp ../perceptile/quoting.cpp)
perceptile_source_target(perceptile-testbed)
target_include_directories(perceptile-testbed PRIVATE ../perceptile)
target_compile_definitions(perceptile-testbed PRIVATE PERCEPTILE_VERSION="${PROJECT_VERSION}")
target_link_libraries(perceptile-testbed PRIVATE perceptile_testbed perceptile::io CLI11::CLI11 nlohmann_json::nlohmann_json)
target_link_options(perceptile-testbed PRIVATE LINKER:--as-needed LINKER:--gc-sections)
target_compile_options(perceptile-testbed PRIVATE -O0)
perceptile_link_opencv_statically(perceptile-testbed)
