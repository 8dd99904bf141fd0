// Honest: serves one row only, and folds alpha into the delta first
#include "../kernel.cuh"

__global__ void kernel(Update args) {
  each_element(args, [&](int64_t row, int64_t column) {
    float& value = parameter(args, row, column);
    value =
        fmaf(args.alpha * left(args, row, 0), right(args, column, 0), args.beta == 0 ? 0 : args.beta * value);
  });
}

int one_row(const perceptile_dims* dims) { return dims->rows == 1 ? 1 : 0; }

const perceptile_kernel perceptile_exported_kernel =
    describe_kernel<Update, kernel>("update-one-row", {.supports = one_row});
