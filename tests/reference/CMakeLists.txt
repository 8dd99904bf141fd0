# OpenCV's CMake package comes only with all of its modules, and two are enough here.
find_path(PERCEPTILE_OPENCV_FOLDER opencv2/imgproc.hpp PATH_SUFFIXES opencv4 REQUIRED)
find_library(PERCEPTILE_OPENCV_CORE opencv_core REQUIRED)
find_library(PERCEPTILE_OPENCV_IMGPROC opencv_imgproc REQUIRED)

perceptile_add_tests(reference SOURCES images.cpp learning.cpp
  LIBRARIES ${PERCEPTILE_OPENCV_IMGPROC} ${PERCEPTILE_OPENCV_CORE})
target_include_directories(test-reference SYSTEM PRIVATE ${PERCEPTILE_OPENCV_FOLDER})
