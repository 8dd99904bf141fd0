// Honest: sums in double and rounds once
#include "../kernel.cuh"

__global__ void kernel(Update args) {
  each_element(args, [&](int64_t row, int64_t column) {
    double sum = 0;
    for (int64_t k = 0; k < args.dims.rows; ++k) sum += double{left(args, row, k)} * right(args, column, k);
    float& value = parameter(args, row, column);
    value = static_cast<float>((args.beta == 0 ? 0 : double{args.beta} * value) + args.alpha * sum);
  });
}

const perceptile_kernel perceptile_exported_kernel = describe_kernel<Update, kernel>("update-double");
