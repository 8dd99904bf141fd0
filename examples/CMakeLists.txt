# Part of Perceptile's build, or a project of its own against an installed Perceptile.
cmake_minimum_required(VERSION 3.25)
project(PerceptileExamples LANGUAGES CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(perceptile 0.1 REQUIRED)
endif()

add_executable(example-train train.cpp)
target_link_libraries(example-train PRIVATE perceptile::core perceptile::io)

add_executable(example-stream stream.cpp)
target_link_libraries(example-stream PRIVATE perceptile::core)

set(examples example-train example-stream)
if(TARGET perceptile::tile)
  if(PROJECT_IS_TOP_LEVEL)
    enable_language(CUDA)
  endif()
  add_library(perceptile_examples STATIC classify.cu plain_gemm.cu)
  target_include_directories(perceptile_examples INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(perceptile_examples PRIVATE perceptile::tile)

  add_executable(example-multiply multiply.cpp)
  target_link_libraries(example-multiply PRIVATE perceptile::tile)
  list(APPEND examples perceptile_examples example-multiply)
endif()

if(NOT PROJECT_IS_TOP_LEVEL)
  foreach(example IN LISTS examples)
    perceptile_source_target(${example})
  endforeach()
endif()
