find_package(nlohmann_json 3.11 REQUIRED)
find_package(ZLIB REQUIRED)

target_sources(perceptile_core PRIVATE files.cpp model.cpp model_file.cpp safetensors.cpp sniff.cpp)
target_link_libraries(perceptile_core PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> ZLIB::ZLIB)
