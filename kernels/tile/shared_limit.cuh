#pragma once

#include <cuda_runtime.h>

#include <cstddef>

namespace perceptile::tile {

/// Lets a kernel with the attributes `built` have `bytes` of dynamic shared memory. The limit belongs to the
/// whole process, so it is only ever set to the card's most: no thread can lower it under another's launch.
template <typename... Parameters>
[[nodiscard]] cudaError_t allow_shared_bytes(void (*kernel)(Parameters...), const cudaFuncAttributes& built,
                                             std::size_t bytes) {
  if (bytes <= static_cast<std::size_t>(built.maxDynamicSharedSizeBytes)) return cudaSuccess;
  int device = 0;
  int limit = 0;
  if (const cudaError_t error = cudaGetDevice(&device)) return error;
  if (const cudaError_t error =
          cudaDeviceGetAttribute(&limit, cudaDevAttrMaxSharedMemoryPerBlockOptin, device))
    return error;
  return cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                              limit - static_cast<int>(built.sharedSizeBytes));
}

}  // namespace perceptile::tile
