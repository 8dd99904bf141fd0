# The timer and the cuBLAS peer are the testbed's.
if(NOT TARGET perceptile_testbed)
  return()
endif()
set(BLA_VENDOR OpenBLAS)
find_package(BLAS REQUIRED)
find_package(CLI11 2.1 REQUIRED)

add_executable(perceptile-bench main.cpp calls.cpp cpu_online.cpp device_arrays.cpp host_timing.cpp programs.cpp
  shape.cpp shape_task.cpp shape_timing.cpp shapes.cpp train.cpp)
perceptile_source_target(perceptile-bench USES engine kernels model run sys testbed train util)
target_compile_definitions(perceptile-bench PRIVATE PERCEPTILE_BENCH_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
target_include_directories(perceptile-bench SYSTEM PRIVATE ${PERCEPTILE_CBLAS_FOLDER})
target_link_libraries(perceptile-bench PRIVATE perceptile_testbed perceptile::c perceptile::io perceptile::run
  BLAS::BLAS CLI11::CLI11 OpenMP::OpenMP_CXX ${PERCEPTILE_JSON})
perceptile_link_opencv_statically(perceptile-bench)
add_dependencies(perceptile-bench perceptile)  # which `shapes` runs

if(PERCEPTILE_HAS_CUDA)
  target_sources(perceptile-bench PRIVATE
    deform.cpp device_data.cu double_sgd.cpp elementwise.cpp fidelity.cpp gemm.cpp online.cpp)
  target_link_libraries(perceptile-bench PRIVATE CUDA::cudart_static CUDA::cublas)  # for gemv and ger
  set_source_files_properties(device_data.cu PROPERTIES COMPILE_OPTIONS "-prec-div=false;-prec-sqrt=false;-ftz=true")
else()
  target_sources(perceptile-bench PRIVATE no_gpu.cpp)
endif()
