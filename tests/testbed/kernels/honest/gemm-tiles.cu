// Honest: two-dimensional blocks, with tiles of both operands in shared memory
#include "../tiles.cuh"

__global__ void kernel(Gemm args) {
  __shared__ Tiles tiles;
  each_tile(args, [&](int64_t top, int64_t first_column) {
    float sum = 0;
    for (int64_t k = 0; k < args.dims.inputs; k += side) {
      tiles.load(args, top, first_column, k);
      __syncthreads();
      sum += tiles.product();
      __syncthreads();
    }
    finish_tile(args, top, first_column, sum);
  });
}

const perceptile_kernel perceptile_exported_kernel = describe<Gemm, launch_tiles<Gemm, kernel>>("gemm-tiles");
