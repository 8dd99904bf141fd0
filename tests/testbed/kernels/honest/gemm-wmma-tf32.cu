// Honest: tf32 on tensor cores through wmma, which takes sm_80 or later
#include <mma.h>

#include "../tiles.cuh"

namespace wmma = nvcuda::wmma;

constexpr int step = 8;

__global__ void kernel(Gemm args) {
  __shared__ __align__(32) float lefts[side * step];
  __shared__ __align__(32) float rights[side * step];
  __shared__ __align__(32) float results[side * side];
  const Extent size = extent(args);
  each_tile(args, [&](int64_t top, int64_t first_column) {
    wmma::fragment<wmma::matrix_a, side, side, step, wmma::precision::tf32, wmma::row_major> a;
    wmma::fragment<wmma::matrix_b, side, side, step, wmma::precision::tf32, wmma::col_major> b;
    wmma::fragment<wmma::accumulator, side, side, step, float> sums;
    wmma::fill_fragment(sums, 0.0F);
    for (int64_t first_k = 0; first_k < size.depth; first_k += step) {
      for (int64_t i = threadIdx.x; i < side * step; i += 32) {
        const int64_t row = top + i / step;
        const int64_t column = first_column + i / step;
        const int64_t k = first_k + i % step;
        lefts[i] = wmma::__float_to_tf32(row < size.rows && k < size.depth ? left(args, row, k) : 0);
        rights[i] =
            wmma::__float_to_tf32(column < size.columns && k < size.depth ? right(args, column, k) : 0);
      }
      __syncthreads();
      wmma::load_matrix_sync(a, lefts, step);
      wmma::load_matrix_sync(b, rights, step);
      wmma::mma_sync(sums, a, b, sums);
      __syncthreads();
    }
    wmma::store_matrix_sync(results, sums, side, wmma::mem_row_major);
    __syncthreads();
    for (int64_t i = threadIdx.x; i < side * side; i += 32) {
      if (top + i / side < size.rows && first_column + i % side < size.columns)
        finish(args, top + i / side, first_column + i % side, results[i]);
    }
  });
}

cudaError_t launch(const Gemm& args, float* /*workspace*/, cudaStream_t stream) {
  kernel<<<blocks_for(tile_count(args), 1), 32, 0, stream>>>(args);
  return cudaGetLastError();
}

const perceptile_kernel perceptile_exported_kernel =
    describe<Gemm, launch>("gemm-wmma-tf32", {.arithmetic = PERCEPTILE_TF32});
