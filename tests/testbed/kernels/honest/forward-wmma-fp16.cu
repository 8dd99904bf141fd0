// Honest: fp16 storage, on tensor cores through wmma
#include <mma.h>

#include "../tiles.cuh"

namespace wmma = nvcuda::wmma;

__global__ void kernel(Forward args) {
  __shared__ __align__(32) __half lefts[side * side];
  __shared__ __align__(32) __half rights[side * side];
  __shared__ __align__(32) float results[side * side];
  const Extent size = extent(args);
  const __half zero = __float2half(0);
  each_tile(args, [&](int64_t top, int64_t first_column) {
    wmma::fragment<wmma::matrix_a, side, side, side, __half, wmma::row_major> a;
    wmma::fragment<wmma::matrix_b, side, side, side, __half, wmma::col_major> b;
    wmma::fragment<wmma::accumulator, side, side, side, float> sums;
    wmma::fill_fragment(sums, 0.0F);
    for (int64_t first_k = 0; first_k < size.depth; first_k += side) {
      for (int64_t i = threadIdx.x; i < side * side; i += 32) {
        const int64_t row = top + i / side;
        const int64_t column = first_column + i / side;
        const int64_t k = first_k + i % side;
        lefts[i] = row < size.rows && k < size.depth ? at<__half>(args.input, row, k) : zero;
        rights[i] = column < size.columns && k < size.depth ? at<__half>(args.weights, column, k) : zero;
      }
      __syncthreads();
      wmma::load_matrix_sync(a, lefts, side);
      wmma::load_matrix_sync(b, rights, side);
      wmma::mma_sync(sums, a, b, sums);
      __syncthreads();
    }
    wmma::store_matrix_sync(results, sums, side, wmma::mem_row_major);
    __syncthreads();
    for (int64_t i = threadIdx.x; i < side * side; i += 32) {
      if (top + i / side < size.rows && first_column + i % side < size.columns)
        finish<__half>(args, top + i / side, first_column + i % side, results[i]);
    }
  });
}

cudaError_t launch(const Forward& args, float* /*workspace*/, cudaStream_t stream) {
  kernel<<<blocks_for(tile_count(args), 1), 32, 0, stream>>>(args);
  return cudaGetLastError();
}

const perceptile_kernel perceptile_exported_kernel = describe<Forward, launch>(
    "forward-wmma-fp16", {.storage = PERCEPTILE_FP16, .arithmetic = PERCEPTILE_FP16, .alignment = 2});
