add_executable(perceptile-translate
  attempt.cpp coverify.cpp main.cpp problems.cpp reports.cpp score.cpp)
perceptile_source_target(perceptile-translate USES reference sys testbed translate util)
target_compile_definitions(perceptile-translate PRIVATE PERCEPTILE_VERSION="${PROJECT_VERSION}")
target_link_libraries(perceptile-translate PRIVATE perceptile_tester perceptile_app_common)
target_link_options(perceptile-translate PRIVATE LINKER:--as-needed LINKER:--gc-sections)
