perceptile_add_tests(data
  SOURCES download_test.cpp fixtures.cpp idx_test.cpp load_test.cpp loopback_server.cpp table_test.cpp
  LIBRARIES perceptile::io Threads::Threads ZLIB::ZLIB)
target_include_directories(test-data SYSTEM PRIVATE ${STB_INCLUDE_DIR})
target_compile_definitions(test-data PRIVATE PERCEPTILE_SAMPLE_FOLDER="${PROJECT_SOURCE_DIR}/data/sample")
