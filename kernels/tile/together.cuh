// Launches whose blocks must run at the same time.
#pragma once

#include "tile/check.hpp"
#include "tile/launch.cuh"

namespace perceptile::tile {

/// For the whole grid. It starts only when the kernel before has ended.
template <typename... Parameters>
[[nodiscard]] cudaError_t launch_cooperative(void (*kernel)(Parameters...), const Grid& grid,
                                             cudaStream_t stream, const Parameters&... arguments) {
  cudaFuncAttributes built{};
  if (const cudaError_t error = cudaFuncGetAttributes(&built, kernel)) return error;
  if (const cudaError_t error = allow_shared_bytes(kernel, built, grid.shared_bytes)) return error;
  cudaLaunchAttribute cooperative{};
  cooperative.id = cudaLaunchAttributeCooperative;
  cooperative.val.cooperative = 1;
  const cudaLaunchConfig_t config{grid.blocks, dim3(grid.threads), grid.shared_bytes,
                                  stream,      &cooperative,       1};
  return cudaLaunchKernelEx(&config, kernel, arguments...);
}

/// The multiprocessors come in groups of unequal size, and a cluster must lie within one.
template <typename... Parameters>
int clusters_at_once(void (*kernel)(Parameters...), const Grid& grid) {
  cudaLaunchAttribute cluster{};
  cluster.id = cudaLaunchAttributeClusterDimension;
  cluster.val.clusterDim = {static_cast<unsigned>(grid.cluster), 1, 1};
  const cudaLaunchConfig_t config{grid.blocks, dim3(grid.threads), grid.shared_bytes, nullptr, &cluster, 1};
  int count = 0;
  check(cudaOccupancyMaxActiveClusters(&count, kernel, &config), "describe itself");
  return count;
}

}  // namespace perceptile::tile
