// Honest: serves only multiples of 64, and so checks no edge
#include "../kernel.cuh"

__global__ void kernel(Backward args) {
  const int64_t row = thread_index() / args.dims.inputs;
  const int64_t column = thread_index() % args.dims.inputs;
  float sum = 0;
  for (int64_t k = 0; k < args.dims.outputs; k += 64) sum += dot(args, row, column, k, k + 64);
  finish(args, row, column, sum);
}

int multiples_of_64(const perceptile_dims* dims) {
  return dims->rows % 64 == 0 && dims->inputs % 64 == 0 && dims->outputs % 64 == 0 ? 1 : 0;
}

cudaError_t launch(const Backward& args, float* /*workspace*/, cudaStream_t stream) {
  kernel<<<static_cast<unsigned>(extent(args).elements() / threads), threads, 0, stream>>>(args);
  return cudaGetLastError();
}

const perceptile_kernel perceptile_exported_kernel =
    describe<Backward, launch>("backward-multiples-of-64", {.supports = multiples_of_64});
