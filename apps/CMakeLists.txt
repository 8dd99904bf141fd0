find_package(CLI11 2.1 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

add_subdirectory(${PROJECT_SOURCE_DIR}/src/report report)

add_executable(perceptile
  perceptile/console.cpp
  perceptile/deform.cpp
  perceptile/eval.cpp
  perceptile/inputs.cpp
  perceptile/inspect.cpp
  perceptile/json_output.cpp
  perceptile/main.cpp
  perceptile/members.cpp
  perceptile/members_summary.cpp
  perceptile/output_file.cpp
  perceptile/outside_kernels.cpp
  perceptile/picture_files.cpp
  perceptile/predict.cpp
  perceptile/progress_display.cpp
  perceptile/quoting.cpp
  perceptile/report.cpp
  perceptile/run_record.cpp
  perceptile/text_output.cpp
  perceptile/train.cpp
  perceptile/train_recipe.cpp
  perceptile/voters.cpp)
perceptile_source_target(perceptile)
target_compile_definitions(perceptile PRIVATE PERCEPTILE_VERSION="${PROJECT_VERSION}")
target_link_libraries(perceptile PRIVATE
  perceptile_report perceptile::io perceptile::core CLI11::CLI11 nlohmann_json::nlohmann_json)
# The library does the work. This code takes no time to run, but long to optimise.
target_compile_options(perceptile PRIVATE -O0 ${PERCEPTILE_LIGHT_SANITIZING})

# OpenCV's shared libraries bring a dozen more, which every command would have to find and load. The program takes
# the few functions that it uses from the archives instead, if they link with nothing that it does not need anyway.
find_library(PERCEPTILE_OPENCV_CORE_ARCHIVE libopencv_core.a)
find_library(PERCEPTILE_OPENCV_IMGPROC_ARCHIVE libopencv_imgproc.a)
set(archives ${PERCEPTILE_OPENCV_IMGPROC_ARCHIVE} ${PERCEPTILE_OPENCV_CORE_ARCHIVE})
if(PERCEPTILE_OPENCV_CORE_ARCHIVE AND PERCEPTILE_OPENCV_IMGPROC_ARCHIVE)
  include(CheckCXXSourceCompiles)
  block()
    set(CMAKE_REQUIRED_INCLUDES ${PERCEPTILE_OPENCV_INCLUDE_DIR})
    set(CMAKE_REQUIRED_LIBRARIES ${archives} -Wl,--gc-sections openblas z)
    check_cxx_source_compiles("
      #include \"${CMAKE_CURRENT_SOURCE_DIR}/perceptile/static_opencv.cpp\"
      #include <opencv2/imgproc.hpp>
      int main() { cv::Mat image; cv::resize(image, image, {}); cv::GaussianBlur(image, image, {}, 1); }"
      PERCEPTILE_STATIC_OPENCV)
  endblock()
endif()
if(PERCEPTILE_STATIC_OPENCV)
  target_sources(perceptile PRIVATE perceptile/static_opencv.cpp)
  target_include_directories(perceptile SYSTEM PRIVATE ${PERCEPTILE_OPENCV_INCLUDE_DIR})
  target_link_libraries(perceptile PRIVATE ${archives} openblas z)
  target_link_options(perceptile PRIVATE LINKER:--as-needed LINKER:--gc-sections)
endif()
