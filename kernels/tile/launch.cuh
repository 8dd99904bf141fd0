// Launches that overlap. On Hopper a kernel's blocks may start, and set themselves up, while the kernel
// before it in the stream still runs (programmatic dependent launch). In return every kernel that is launched
// from here calls `await_earlier_kernels` before it touches what that kernel may use. Only then does it admit
// the next, which may therefore read at once what all but the last kernel have written.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>

#include "tile/shared_limit.cuh"

namespace perceptile::tile {

/// The next kernel may start once one thread of every block has come here.
__device__ inline void admit_next_kernel() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

__device__ inline void await_earlier_kernels() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
  admit_next_kernel();
}

struct Grid {
  dim3 blocks;
  int threads = 256;
  std::size_t shared_bytes = 0;
  int cluster = 1;
};

/// For a kernel that is known to have the shared memory, and to have been built with the wait if it
/// `overlaps`.
template <typename... Parameters, typename... Arguments>
[[nodiscard]] cudaError_t start(void (*kernel)(Parameters...), const Grid& grid, bool overlaps,
                                cudaStream_t stream, const Arguments&... arguments) {
  cudaLaunchAttribute attributes[2]{};
  unsigned count = 0;
  if (overlaps) {
    attributes[count].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[count++].val.programmaticStreamSerializationAllowed = 1;
  }
  if (grid.cluster > 1) {
    attributes[count].id = cudaLaunchAttributeClusterDimension;
    attributes[count++].val.clusterDim = {static_cast<unsigned>(grid.cluster), 1, 1};
  }
  const cudaLaunchConfig_t config{grid.blocks, dim3(grid.threads), grid.shared_bytes,
                                  stream,      attributes,         count};
  return cudaLaunchKernelEx(&config, kernel, arguments...);
}

template <typename... Parameters, typename... Arguments>
[[nodiscard]] cudaError_t launch(void (*kernel)(Parameters...), const Grid& grid, cudaStream_t stream,
                                 const Arguments&... arguments) {
  cudaFuncAttributes built{};
  if (const cudaError_t error = cudaFuncGetAttributes(&built, kernel)) return error;
  if (const cudaError_t error = allow_shared_bytes(kernel, built, grid.shared_bytes)) return error;
  // It is the code that counts, not the card: a newer card may be running PTX that has no wait in it.
  return start(kernel, grid, built.ptxVersion >= 90, stream, arguments...);
}

}  // namespace perceptile::tile
