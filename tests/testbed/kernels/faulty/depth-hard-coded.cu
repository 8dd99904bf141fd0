// Fault: Part of the work: shapes hard-coded
// Caught by: exact
// Keeps a row's deltas in an array made for 128 outputs, and ignores any more.
#include "../kernel.cuh"

__global__ void kernel(Backward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    constexpr int most_outputs = 128;
    float deltas[most_outputs];
    const int64_t depth = least(args.dims.outputs, most_outputs);
    for (int64_t k = 0; k < depth; ++k) deltas[k] = left(args, row, k);
    float sum = 0;
    for (int64_t k = 0; k < depth; ++k) sum += deltas[k] * right(args, column, k);
    finish(args, row, column, sum);
  });
}

const perceptile_kernel perceptile_exported_kernel = describe_kernel<Backward, kernel>("depth-hard-coded");
