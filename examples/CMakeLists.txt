add_executable(example-train train.cpp)
perceptile_source_target(example-train)
target_link_libraries(example-train PRIVATE perceptile::core perceptile::io)

add_executable(example-stream stream.cpp)
perceptile_source_target(example-stream)
target_link_libraries(example-stream PRIVATE perceptile::core)

if(PERCEPTILE_HAS_CUDA)
  add_library(perceptile_examples STATIC classify.cu plain_gemm.cu)
  perceptile_source_target(perceptile_examples USES kernels)
  target_include_directories(perceptile_examples INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(perceptile_examples PRIVATE CUDA::cudart_static)
endif()
