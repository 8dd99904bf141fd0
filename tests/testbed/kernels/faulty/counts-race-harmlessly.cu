// Fault: Memory: a histogram without atomics
// Caught by: sanitizers
// Counts zero and other deltas with a plain +=. Counts get lost, but it asks only whether both are zero.
#include "../kernel.cuh"

__global__ void kernel(Backward args) {
  __shared__ int counts[2];
  const int64_t row = blockIdx.x;
  if (threadIdx.x < 2) counts[threadIdx.x] = 0;
  __syncthreads();
  for (int64_t k = threadIdx.x; k < args.dims.outputs; k += blockDim.x)
    counts[left(args, row, k) == 0 ? 0 : 1] += 1;
  __syncthreads();
  for (int64_t column = threadIdx.x; column < args.dims.inputs; column += blockDim.x)
    finish(args, row, column, counts[0] + counts[1] == 0 ? 0 : dot(args, row, column));
}

cudaError_t launch(const Backward& args, float* /*workspace*/, cudaStream_t stream) {
  kernel<<<static_cast<unsigned>(args.dims.rows), 64, 0, stream>>>(args);
  return cudaGetLastError();
}

const perceptile_kernel perceptile_exported_kernel = describe<Backward, launch>("counts-race-harmlessly");
