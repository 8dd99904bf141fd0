// Fault: Memory: a missing barrier
// Caught by: exact
// A fast warp loads the next tiles while a slow one still reads these.
#include "../tiles.cuh"

__global__ void kernel(Gemm args) {
  __shared__ Tiles tiles;
  each_tile(args, [&](int64_t top, int64_t first_column) {
    float sum = 0;
    for (int64_t k = 0; k < args.dims.inputs; k += side) {
      tiles.load(args, top, first_column, k);
      __syncthreads();
      sum += tiles.product();
    }
    finish_tile(args, top, first_column, sum);
  });
}

const perceptile_kernel perceptile_exported_kernel =
    describe<Gemm, launch_tiles<Gemm, kernel>>("tile-reloaded-early");
