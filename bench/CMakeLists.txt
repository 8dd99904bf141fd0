# The timer and the cuBLAS peer are the testbed's.
if(NOT TARGET perceptile_testbed)
  return()
endif()
set(BLA_VENDOR OpenBLAS)
find_package(BLAS REQUIRED)
find_package(CLI11 2.1 REQUIRED)

add_executable(perceptile-bench main.cpp calls.cpp cpu_online.cpp train.cpp)
perceptile_source_target(perceptile-bench USES engine kernels model sys testbed train util)
target_compile_definitions(perceptile-bench PRIVATE PERCEPTILE_CALLS_SCRIPT="${CMAKE_CURRENT_SOURCE_DIR}/calls_peers.py")
target_include_directories(perceptile-bench SYSTEM PRIVATE ${PERCEPTILE_CBLAS_FOLDER})
target_link_libraries(perceptile-bench PRIVATE perceptile_testbed perceptile::c perceptile::io
  BLAS::BLAS CLI11::CLI11 OpenMP::OpenMP_CXX ${PERCEPTILE_JSON})
perceptile_link_opencv_statically(perceptile-bench)

if(PERCEPTILE_HAS_CUDA)
  target_sources(perceptile-bench PRIVATE
    deform.cpp device_data.cu double_sgd.cpp elementwise.cpp fidelity.cpp gemm.cpp online.cpp)
  target_link_libraries(perceptile-bench PRIVATE CUDA::cudart_static CUDA::cublas)  # for gemv and ger
  set_source_files_properties(device_data.cu PROPERTIES COMPILE_OPTIONS "-prec-div=false;-prec-sqrt=false;-ftz=true")
else()
  target_sources(perceptile-bench PRIVATE no_gpu.cpp)
endif()
