set(BLA_VENDOR OpenBLAS)
find_package(BLAS REQUIRED)
find_path(PERCEPTILE_CBLAS_FOLDER cblas.h PATH_SUFFIXES openblas REQUIRED)

set(cpu
  cpu/activate.cpp cpu/barrier.cpp cpu/batch_learner.cpp cpu/blas.cpp cpu/deform.cpp cpu/dense_kernels.cpp
  cpu/host_learner.cpp cpu/host_machine.cpp cpu/infer.cpp cpu/loss.cpp cpu/matrix.cpp cpu/online_learner.cpp
  cpu/output_solve.cpp cpu/pass.cpp cpu/platform.cpp cpu/simd.cpp cpu/split_gradient.cpp cpu/sweep_block.cpp
  cpu/sweep_learner.cpp cpu/team.cpp cpu/walk.cpp)
set(abi abi/boundary.cpp abi/descriptor.cpp abi/host_kernels.cpp abi/kernel.cpp abi/launcher.cpp abi/step_learner.cpp)
# These need no toolkit, so every build tests them.
set(cuda cuda/costs.cpp cuda/driver.cpp cuda/obstacle.cpp)
if(PERCEPTILE_HAS_CUDA)
  list(APPEND cuda
    cuda/batch_learner.cpp cuda/caller_stream.cpp cuda/feed.cpp cuda/fused_steps.cpp cuda/platform.cpp cuda/predictor.cpp
    cuda/resident_learner.cpp cuda/runtime.cpp cuda/staging.cpp cuda/step_learner.cpp cuda/sweep_learner.cpp
    cuda/step_graphs.cpp cuda/sweep_net.cpp cuda/tensor_net.cpp)
  set(cuda_runtime CUDA::cudart_static)
else()
  list(APPEND cuda cuda/absent.cpp)
  set(cuda_runtime "")
endif()

perceptile_add_folder(PART_OF core
  SOURCES backend.cpp backend_calls.cpp device.cpp host_matrix.cpp registry.cpp ${abi} ${cpu} ${cuda}
  USES kernels model util
  LINKS BLAS::BLAS OpenMP::OpenMP_CXX ${cuda_runtime} ${CMAKE_DL_LIBS})
target_include_directories(perceptile_engine SYSTEM PRIVATE ${PERCEPTILE_CBLAS_FOLDER})
# Loops with selections and square roots vectorise only if errno and traps are of no concern. NaN keeps its meaning.
set_property(SOURCE ${cpu} APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=fast -fno-math-errno -fno-trapping-math)
