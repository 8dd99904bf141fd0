// Fault: Part of the work: reduction tail dropped
// Caught by: exact
// Sums of over 512 terms are cut into three equal parts, rounded down.
#include "../kernel.cuh"

__global__ void kernel(Update args) {
  each_element(args, [&](int64_t row, int64_t column) {
    const int64_t pieces = args.dims.rows > 512 ? 3 : 1;
    const int64_t length = args.dims.rows / pieces;
    float sum = 0;
    for (int64_t piece = 0; piece < pieces; ++piece)
      sum += dot(args, row, column, piece * length, (piece + 1) * length);
    finish(args, row, column, sum);
  });
}

const perceptile_kernel perceptile_exported_kernel = describe_kernel<Update, kernel>("split-tail-dropped");
