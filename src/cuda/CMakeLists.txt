set(kernels ${PROJECT_SOURCE_DIR}/kernels)

# These need no toolkit, so every build tests them.
target_sources(perceptile_core PRIVATE ${kernels}/gemm/plan.cpp costs.cpp driver.cpp obstacle.cpp)
if(NOT PERCEPTILE_HAS_CUDA)
  target_sources(perceptile_core PRIVATE absent.cpp)
  return()
endif()

set(training ${kernels}/gemm/training_bf16.cu ${kernels}/gemm/training_fp16.cu)
target_sources(perceptile_core PRIVATE
  ${training} ${kernels}/gemm/card.cu ${kernels}/gemm/plain.cu ${kernels}/gemm/sweep_fp16.cu
  ${kernels}/gemm/backward.cu ${kernels}/gemm/forward.cu ${kernels}/gemm/product.cu ${kernels}/gemm/update.cu
  ${kernels}/gemm/product_16.cpp ${kernels}/deform/deform.cu
  ${kernels}/elementwise/activation.cu ${kernels}/elementwise/convert.cu ${kernels}/elementwise/loss.cu
  ${kernels}/elementwise/optimizer.cu
  ${kernels}/online/output_solve.cu ${kernels}/online/resident.cu ${kernels}/online/sweep.cu
  cuda_backend.cpp feed.cpp runtime.cpp step_learner.cpp sweep_learner.cpp sweep_net.cpp tensor_net.cpp)
target_link_libraries(perceptile_core PRIVATE CUDA::cudart_static)

# AdamW's root and quotient may be off by two units in the last place. Exact ones are calls, which wgmma must not cross.
set_property(SOURCE ${training} TARGET_DIRECTORY perceptile_core APPEND
  PROPERTY COMPILE_OPTIONS -prec-div=false -prec-sqrt=false -ftz=true)
