// Fault: Memory: a read of unwritten workspace or shared memory
// Caught by: sanitizers
// The last part has no block. Its slot is loaded with the others, and then left out of the sum.
#include "../split.cuh"

constexpr int used = parts - 1;

__global__ void store(Forward args, float* sums) {
  each_element(args, [&](int64_t row, int64_t column) {
    sums[slot(args, row, column, blockIdx.y)] = dot(args, row, column, blockIdx.y, args.dims.inputs, used);
  });
}

__global__ void add_up(Forward args, float* sums) {
  const volatile float* slots = sums;
  each_element(args, [&](int64_t row, int64_t column) {
    float sum = 0;
    for (int part = 0; part < parts; ++part) {
      const float value = slots[slot(args, row, column, part)];
      if (part < used) sum += value;
    }
    finish(args, row, column, sum);
  });
}

cudaError_t launch(const Forward& args, float* workspace, cudaStream_t stream) {
  return run_split(store, add_up, stream, args, workspace, used);
}

const perceptile_kernel perceptile_exported_kernel = describe<Forward, launch>(
    "workspace-selected-out", {.workspace_bytes = floats_per_element<Forward, parts>});
