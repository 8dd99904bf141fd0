# OpenCV's shared libraries bring a dozen more, which a program would have to find and load on each machine. With
# this it takes the few functions that it uses from the archives, if they link with nothing that it does not need anyway.
function(perceptile_link_opencv_statically program)
  find_library(PERCEPTILE_OPENCV_CORE_ARCHIVE libopencv_core.a)
  find_library(PERCEPTILE_OPENCV_IMGPROC_ARCHIVE libopencv_imgproc.a)
  if(NOT PERCEPTILE_OPENCV_CORE_ARCHIVE OR NOT PERCEPTILE_OPENCV_IMGPROC_ARCHIVE)
    return()
  endif()
  set(archives ${PERCEPTILE_OPENCV_IMGPROC_ARCHIVE} ${PERCEPTILE_OPENCV_CORE_ARCHIVE})
  set(stand_ins ${PROJECT_SOURCE_DIR}/cmake/static_opencv.cpp)

  include(CheckCXXSourceCompiles)
  set(CMAKE_REQUIRED_INCLUDES ${PERCEPTILE_OPENCV_INCLUDE_DIR})
  set(CMAKE_REQUIRED_LIBRARIES ${archives} -Wl,--gc-sections openblas z)
  check_cxx_source_compiles("
    #include \"${stand_ins}\"
    #include <opencv2/imgproc.hpp>
    int main() { cv::Mat image; cv::resize(image, image, {}); cv::GaussianBlur(image, image, {}, 1); }"
    PERCEPTILE_STATIC_OPENCV)
  if(NOT PERCEPTILE_STATIC_OPENCV)
    return()
  endif()

  if(NOT TARGET perceptile_static_opencv)
    add_library(perceptile_static_opencv OBJECT ${stand_ins})
    perceptile_source_target(perceptile_static_opencv)
    target_include_directories(perceptile_static_opencv SYSTEM PRIVATE ${PERCEPTILE_OPENCV_INCLUDE_DIR})
  endif()
  target_link_libraries(${program} PRIVATE perceptile_static_opencv ${archives} openblas z)
  target_link_options(${program} PRIVATE LINKER:--as-needed LINKER:--gc-sections)
endfunction()
