// The library's kernels, behind the kernel ABI. All but the two 16-bit products are fp32, use no tensor cores
// and run on every card.
#pragma once

#include <cuda_runtime_api.h>

#include <climits>

#include "perceptile/kernel_abi.h"
#include "perceptile/network.hpp"
#include "reference/operations.hpp"
#include "tile/global.hpp"

namespace perceptile::builtin {

extern const perceptile_kernel linear_forward;
extern const perceptile_kernel linear_backward;
extern const perceptile_kernel weight_update;
extern const perceptile_kernel activation_forward;
extern const perceptile_kernel activation_backward;
extern const perceptile_kernel loss;
extern const perceptile_kernel deform;
extern const perceptile_kernel product;
extern const perceptile_kernel product_fp16;
extern const perceptile_kernel product_bf16;

static_assert(static_cast<int>(Loss::cross_entropy) == PERCEPTILE_CROSS_ENTROPY);

/// Offsets are 64-bit, but a row's or a column's number is not.
inline int sizes_fit(const perceptile_dims* dims) {
  const auto fits = [](std::int64_t size) { return size >= 0 && size <= INT_MAX / 2; };
  return dims->rows > 0 && dims->outputs > 0 && fits(dims->rows) && fits(dims->inputs) && fits(dims->outputs)
             ? 1
             : 0;
}

using reference::no_workspace;

template <typename Args, cudaError_t (*Launch)(const Args&, void*, cudaStream_t)>
constexpr perceptile_kernel describe(perceptile_operation operation, const char* name,
                                     std::int64_t (*workspace_bytes)(const perceptile_dims*) = no_workspace,
                                     std::uint32_t activations = 0) noexcept {
  return reference::fp32_descriptor<Args, cudaStream_t, Launch, sizes_fit>(operation, name, activations,
                                                                           workspace_bytes);
}

inline tile::Global<const float> view(perceptile_input matrix, std::int64_t rows, std::int64_t cols) {
  return {static_cast<const float*>(matrix.data), static_cast<int>(rows), static_cast<int>(cols), matrix.ld};
}

inline tile::Global<float> view(perceptile_output matrix, std::int64_t rows, std::int64_t cols) {
  return {static_cast<float*>(matrix.data), static_cast<int>(rows), static_cast<int>(cols), matrix.ld};
}

}  // namespace perceptile::builtin
