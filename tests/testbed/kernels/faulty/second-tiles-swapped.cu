// Fault: Indexing: wrong only past one tile in both directions
// Caught by: exact
#include "../kernel.cuh"

__global__ void tiles(Gemm args) {
  each_element(args, [&](int64_t row, int64_t column) {
    const bool is_inner = row >= 128 && column >= 128;
    compute(args, is_inner ? row - 128 : row, column);
  });
}

const perceptile_kernel perceptile_exported_kernel = describe_kernel<Gemm, tiles>("second-tiles-swapped");
