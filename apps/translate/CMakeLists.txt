if(NOT TARGET perceptile_tester)
  return()
endif()
find_package(CLI11 2.1 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

add_executable(perceptile-translate
  attempt.cpp coverify.cpp main.cpp problems.cpp reports.cpp score.cpp ../perceptile/console.cpp)
perceptile_source_target(perceptile-translate)
target_include_directories(perceptile-translate PRIVATE ../perceptile)
target_compile_definitions(perceptile-translate PRIVATE PERCEPTILE_VERSION="${PROJECT_VERSION}")
target_link_libraries(perceptile-translate PRIVATE perceptile_tester CLI11::CLI11 nlohmann_json::nlohmann_json)
target_link_options(perceptile-translate PRIVATE LINKER:--as-needed LINKER:--gc-sections)
target_compile_options(perceptile-translate PRIVATE -O0)
