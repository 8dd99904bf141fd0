# OpenCV's own CMake package comes only with all of its modules, and two are enough.
find_path(PERCEPTILE_OPENCV_INCLUDE_DIR opencv2/imgproc.hpp PATH_SUFFIXES opencv4 REQUIRED)
find_library(PERCEPTILE_OPENCV_CORE opencv_core REQUIRED)
find_library(PERCEPTILE_OPENCV_IMGPROC opencv_imgproc REQUIRED)

target_sources(perceptile_io PRIVATE
  decode.cpp frame.cpp framing.cpp glyph.cpp ink.cpp orientation.cpp pen.cpp raster.cpp ruling.cpp transparency.cpp)
target_include_directories(perceptile_io SYSTEM PRIVATE ${PERCEPTILE_OPENCV_INCLUDE_DIR})
target_link_libraries(perceptile_io PRIVATE ${PERCEPTILE_OPENCV_IMGPROC} ${PERCEPTILE_OPENCV_CORE})
