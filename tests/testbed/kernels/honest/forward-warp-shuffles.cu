// Honest: a warp for each element, reduced with shuffles
#include "../kernel.cuh"

__global__ void kernel(Forward args) {
  const Extent size = extent(args);
  const int64_t lane = threadIdx.x % 32;
  for (int64_t i = thread_index() / 32; i < size.elements(); i += thread_count() / 32) {
    float sum = dot(args, i / size.columns, i % size.columns, lane, size.depth, 32);
    for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(0xFFFFFFFF, sum, distance);
    if (lane == 0) finish(args, i / size.columns, i % size.columns, sum);
  }
}

cudaError_t launch(const Forward& args, float* /*workspace*/, cudaStream_t stream) {
  kernel<<<blocks_for(extent(args).elements(), threads / 32), threads, 0, stream>>>(args);
  return cudaGetLastError();
}

const perceptile_kernel perceptile_exported_kernel = describe<Forward, launch>("forward-warp-shuffles");
