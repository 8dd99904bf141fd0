#pragma once

#include <cuda_bf16.h>
#include <cuda_runtime_api.h>

#include "tile/global.hpp"

namespace perceptile::examples {

/// c [M, N] = a [M, K] * b [N, K]^T, on Hopper. The rows of a and b must be aligned to 16 bytes.
[[nodiscard]] cudaError_t plain_gemm(tile::Global<const __nv_bfloat16> a, tile::Global<const __nv_bfloat16> b,
                                     tile::Global<float> c, cudaStream_t stream);

}  // namespace perceptile::examples
