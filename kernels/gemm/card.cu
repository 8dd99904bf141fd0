#include <cstdlib>
#include <string_view>

#include "gemm/card.hpp"
#include "tile/together.cuh"

namespace perceptile::gemm {
namespace {

// The driver loads the code that suits the card, so this tells what that code can do.
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
__device__ Path loaded_path = Path::wgmma;
#elif defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
__device__ Path loaded_path = Path::mma;
#else
__device__ Path loaded_path = Path::none;
#endif

__global__ void occupy() {}

int clusters_at_once(int size, int shared_bytes) {
  check(cudaFuncSetAttribute(occupy, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes),
        "describe itself");
  return tile::clusters_at_once(occupy, {dim3(size), 384, static_cast<std::size_t>(shared_bytes), size});
}

/// A workstation card has twice the rate of its GeForce twin, but no attribute tells them apart.
int tensor_core_rate(int major, int minor) {
  if (major == 9 || major == 10) return 2048;
  return major == 8 && minor == 0 ? 1024 : 256;
}

}  // namespace

Card Card::current() {
  int device = 0;
  check(cudaGetDevice(&device), "describe itself");
  const auto attribute = [&](cudaDeviceAttr which) {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, which, device), "describe itself");
    return value;
  };
  Card card{.multiprocessors = attribute(cudaDevAttrMultiProcessorCount),
            .shared_bytes = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin),
            .l2_bytes = attribute(cudaDevAttrL2CacheSize),
            .fmas_per_cycle = tensor_core_rate(attribute(cudaDevAttrComputeCapabilityMajor),
                                               attribute(cudaDevAttrComputeCapabilityMinor))};
  check(cudaMemcpyFromSymbol(&card.path, loaded_path, sizeof card.path), "load this build's kernels");
  if (card.path != Path::wgmma) return card;

  card.clusters[0] = card.multiprocessors;
  for (int power = 1; power < 4; ++power)
    card.clusters[power] = clusters_at_once(1 << power, card.shared_bytes);
  const char* wanted = std::getenv("PERCEPTILE_GEMM");
  if (wanted != nullptr && std::string_view(wanted) == "mma") card.path = Path::mma;
  return card;
}

}  // namespace perceptile::gemm
