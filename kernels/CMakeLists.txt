add_subdirectory(reference)

# The plans need no toolkit, so every build tests them.
perceptile_add_folder(PART_OF core SOURCES fused/plan.cpp gemm/cost.cpp gemm/plan.cpp)
# These headers are included as outside kernels include them: "tile/mma.cuh", without "kernels/".
set_target_properties(perceptile_kernels PROPERTIES PERCEPTILE_HEADERS ${CMAKE_CURRENT_SOURCE_DIR})
if(NOT PERCEPTILE_HAS_CUDA)
  return()
endif()

set(training fused/train_bf16.cu fused/train_fp16.cu gemm/training_bf16.cu gemm/training_fp16.cu)
target_sources(perceptile_kernels PRIVATE
  ${training} gemm/backward.cu gemm/card.cu gemm/forward.cu gemm/inference.cu gemm/plain.cu gemm/product.cu gemm/product_16.cpp
  gemm/sweep_fp16.cu gemm/update.cu
  deform/deform.cu
  elementwise/activation.cu elementwise/clip.cu elementwise/convert.cu elementwise/gather.cu elementwise/loss.cu
  elementwise/optimizer.cu elementwise/tally.cu elementwise/transfer.cu
  fused/few_rows.cu fused/infer.cu fused/output_layer.cu
  online/cluster.cu online/output_solve.cu online/resident.cu online/sweep.cu)
target_link_libraries(perceptile_kernels PRIVATE CUDA::cudart_static)

# For other people's kernels: these headers, and the products that are compiled into core.
add_library(perceptile_tile INTERFACE)
add_library(perceptile::tile ALIAS perceptile_tile)
target_include_directories(perceptile_tile INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
# The standard is a flag, since CMake 3.25.1 knows no CUDA 20 dialect.
target_compile_options(perceptile_tile INTERFACE "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20;--expt-relaxed-constexpr>")
target_link_libraries(perceptile_tile INTERFACE perceptile_core CUDA::cudart_static)

# AdamW's root and quotient may be off by two units in the last place. Exact ones are calls, which wgmma must not cross.
set_property(SOURCE ${training} APPEND PROPERTY COMPILE_OPTIONS -prec-div=false -prec-sqrt=false -ftz=true)
