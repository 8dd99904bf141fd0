#include "testbed/worker/gpu_parts.hpp"

namespace perceptile::testbed {
namespace {

__global__ void fill_shared_memory(unsigned words) {
  extern __shared__ volatile unsigned shared[];
  for (unsigned i = threadIdx.x; i < words; i += blockDim.x) shared[i] = ~0U;
}

}  // namespace

/// A block that takes all of the shared memory has a multiprocessor to itself.
void poison_shared_memory(cudaStream_t stream) {
  int device = 0;
  int multiprocessors = 0;
  int bytes = 0;
  check(cudaGetDevice(&device), "describe itself");
  check(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device), "describe itself");
  check(cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device), "describe itself");
  check(cudaFuncSetAttribute(fill_shared_memory, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes),
        "poison shared memory");
  fill_shared_memory<<<multiprocessors, 256, bytes, stream>>>(bytes / sizeof(unsigned));
  check(cudaGetLastError(), "poison shared memory");
}

}  // namespace perceptile::testbed
