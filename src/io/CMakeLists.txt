find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_library(MINIZIP_LIBRARY minizip REQUIRED)
find_library(PERCEPTILE_UTF8PROC_LIBRARY utf8proc REQUIRED)
find_path(STB_INCLUDE_DIR stb_image_write.h PATH_SUFFIXES stb REQUIRED)
# OpenCV's own CMake package comes only with all of its modules, and two are enough.
find_path(PERCEPTILE_OPENCV_INCLUDE_DIR opencv2/imgproc.hpp PATH_SUFFIXES opencv4 REQUIRED)
find_library(PERCEPTILE_OPENCV_CORE opencv_core REQUIRED)
find_library(PERCEPTILE_OPENCV_IMGPROC opencv_imgproc REQUIRED)

perceptile_add_folder(
  SOURCES
    archive.cpp cache.cpp class_folders.cpp data_flags.cpp encoding.cpp fashion.cpp find.cpp group_file.cpp
    ink_levels.cpp label_file.cpp labels.cpp load.cpp npy.cpp output_file.cpp outside_kernels.cpp
    picture_pipeline.cpp png.cpp predict.cpp sample.cpp splits.cpp walk.cpp words.cpp
    pictures/decode.cpp pictures/frame.cpp pictures/framing.cpp pictures/glyph.cpp pictures/ink.cpp pictures/netpbm.cpp
    pictures/orientation.cpp pictures/pen.cpp pictures/raster.cpp pictures/ruling.cpp pictures/transparency.cpp
    table/categories.cpp table/cell.cpp table/columns.cpp table/features.cpp table/group_column.cpp
    table/label_column.cpp
    table/label_values.cpp table/layout.cpp table/one_hot.cpp table/roles.cpp table/row_ids.cpp table/rows.cpp
    table/samples.cpp table/shape.cpp table/stray_rows.cpp table/table.cpp pairing.cpp schema.cpp
  USES model reference sys util
  LINKS OpenSSL::Crypto ZLIB::ZLIB ${MINIZIP_LIBRARY} ${PERCEPTILE_UTF8PROC_LIBRARY}
        ${PERCEPTILE_OPENCV_IMGPROC} ${PERCEPTILE_OPENCV_CORE})
add_library(perceptile::io ALIAS perceptile_io)
target_link_libraries(perceptile_io PUBLIC perceptile::core)
target_include_directories(perceptile_io SYSTEM PRIVATE ${STB_INCLUDE_DIR} ${PERCEPTILE_OPENCV_INCLUDE_DIR})

set(sample_folder ${PROJECT_SOURCE_DIR}/data/sample)
file(GLOB sample_files ${sample_folder}/*.gz)
set_source_files_properties(sample.cpp PROPERTIES
  COMPILE_DEFINITIONS PERCEPTILE_SAMPLE_FOLDER="${sample_folder}" OBJECT_DEPENDS "${sample_files}")
