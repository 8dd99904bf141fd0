find_package(CURL 7.85 REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_library(MINIZIP_LIBRARY minizip REQUIRED)
find_path(STB_INCLUDE_DIR stb_image_write.h PATH_SUFFIXES stb REQUIRED)

add_library(perceptile_io STATIC
  archive.cpp cache.cpp class_folders.cpp fashion.cpp find.cpp http.cpp load.cpp png.cpp sample.cpp walk.cpp
  words.cpp)
add_library(perceptile::io ALIAS perceptile_io)
perceptile_source_target(perceptile_io)
target_compile_definitions(perceptile_io PRIVATE PERCEPTILE_VERSION="${PROJECT_VERSION}")
target_include_directories(perceptile_io SYSTEM PRIVATE ${STB_INCLUDE_DIR})
target_link_libraries(perceptile_io PUBLIC perceptile::core PRIVATE CURL::libcurl OpenSSL::Crypto ${MINIZIP_LIBRARY})

set(sample_folder ${PROJECT_SOURCE_DIR}/data/sample)
file(GLOB sample_files ${sample_folder}/*.gz)
set_source_files_properties(sample.cpp PROPERTIES
  COMPILE_DEFINITIONS PERCEPTILE_SAMPLE_FOLDER="${sample_folder}" OBJECT_DEPENDS "${sample_files}")
