// The peer of the operations that are no product. A small cudaMemcpyAsync would not do: in a graph it takes
// either of two times, a quarter apart.
#include "testbed/worker/gpu_parts.hpp"

namespace perceptile::testbed {
namespace {

constexpr unsigned copy_threads = 256;

__global__ void copy_vectors(uint4* __restrict__ to, const uint4* __restrict__ from, std::size_t count) {
  const std::size_t i = std::size_t{blockIdx.x} * copy_threads + threadIdx.x;
  if (i < count) to[i] = from[i];
}

}  // namespace

void copy_by_kernel(std::byte* to, const std::byte* from, std::size_t bytes, cudaStream_t stream) {
  const std::size_t count = (bytes + sizeof(uint4) - 1) / sizeof(uint4);
  copy_vectors<<<static_cast<unsigned>(count / copy_threads + 1), copy_threads, 0, stream>>>(
      reinterpret_cast<uint4*>(to), reinterpret_cast<const uint4*>(from), count);
  check(cudaGetLastError(), "start a copy");
}

}  // namespace perceptile::testbed
