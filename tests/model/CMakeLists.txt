perceptile_add_tests(model SOURCES files_test.cpp idx_test.cpp model_test.cpp)
target_compile_definitions(test-model PRIVATE
  PERCEPTILE_SAMPLE_FOLDER="${PROJECT_SOURCE_DIR}/data/sample"
  PERCEPTILE_V1_MODEL="${CMAKE_CURRENT_SOURCE_DIR}/v1.safetensors"
  PERCEPTILE_V2_MODEL="${CMAKE_CURRENT_SOURCE_DIR}/v2.safetensors"
  PERCEPTILE_V3_MODEL="${CMAKE_CURRENT_SOURCE_DIR}/v3.safetensors"
  PERCEPTILE_V4_MODEL="${CMAKE_CURRENT_SOURCE_DIR}/v4.safetensors")
