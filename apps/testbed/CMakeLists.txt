add_executable(perceptile-testbed
  baseline_file.cpp json.cpp junit.cpp main.cpp matrix.cpp optimize.cpp suite.cpp text.cpp)
perceptile_source_target(perceptile-testbed USES reference sys testbed util)
target_compile_definitions(perceptile-testbed PRIVATE PERCEPTILE_VERSION="${PROJECT_VERSION}")
target_link_libraries(perceptile-testbed PRIVATE perceptile_testbed perceptile::io perceptile_app_common)
target_link_options(perceptile-testbed PRIVATE LINKER:--as-needed LINKER:--gc-sections)
perceptile_link_opencv_statically(perceptile-testbed)
