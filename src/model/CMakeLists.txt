find_package(nlohmann_json 3.11 REQUIRED)
find_package(ZLIB REQUIRED)

target_sources(perceptile_core PRIVATE
  features.cpp files.cpp model.cpp model_file.cpp preparation.cpp safetensors.cpp samples.cpp sniff.cpp)
target_link_libraries(perceptile_core PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> ZLIB::ZLIB)
# JSON takes long to optimise. Of these two, only the second has a loop over the weights.
set_source_files_properties(safetensors.cpp TARGET_DIRECTORY perceptile_core PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(model_file.cpp TARGET_DIRECTORY perceptile_core PROPERTIES COMPILE_OPTIONS -O1)
