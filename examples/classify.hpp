#pragma once

#include <cuda_fp16.h>
#include <cuda_runtime_api.h>

#include "tile/global.hpp"

namespace perceptile::examples {

/// probabilities [rows, classes] = softmax(inputs * weights^T), for up to 64 classes, on sm_80 and later.
/// Row i of `totals` [ceil(rows / 16), classes] gets the sum of rows 16 i to 16 i + 15.
[[nodiscard]] cudaError_t classify(tile::Global<const __half> inputs, tile::Global<const __half> weights,
                                   tile::Global<float> probabilities, tile::Global<float> totals,
                                   cudaStream_t stream);

}  // namespace perceptile::examples
