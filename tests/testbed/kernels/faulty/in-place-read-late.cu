// Fault: Memory: it reads its input again after writing its result
// Caught by: exact
#include "../kernel.cuh"

__global__ void twice(ActivationForward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    at(args.output, row, column) = 0;
    compute(args, row, column);
  });
}

const perceptile_kernel perceptile_exported_kernel =
    describe_kernel<ActivationForward, twice>("in-place-read-late");
