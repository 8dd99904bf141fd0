// Fault: Memory: a barrier that only some warps reach
// Caught by: exact
// Warps below the last row skip the second barrier, and so fall out of step with the others.
#include "../tiles.cuh"

__global__ void kernel(Backward args) {
  __shared__ Tiles tiles;
  each_tile(args, [&](int64_t top, int64_t first_column) {
    const int64_t warp_top = top + threadIdx.y - threadIdx.y % 2;
    float sum = 0;
    for (int64_t k = 0; k < args.dims.outputs; k += side) {
      tiles.load(args, top, first_column, k);
      __syncthreads();
      if (warp_top >= args.dims.rows) continue;
      sum += tiles.product();
      __syncthreads();
    }
    finish_tile(args, top, first_column, sum);
  });
}

const perceptile_kernel perceptile_exported_kernel =
    describe<Backward, launch_tiles<Backward, kernel>>("edge-warps-skip-barrier");
