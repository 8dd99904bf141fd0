// The kernels that can be verified by name, in place of a file.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "perceptile/kernel_abi.h"

namespace perceptile::testbed {

struct Builtin {
  std::string_view name;
  perceptile_operation operation;
  perceptile_type storage;
  std::string_view descriptor;  ///< in kernels/builtin.hpp
  std::string_view source;      ///< under kernels/, if the host shim can run it
};

/// The fp32 ones come first, in the order of their operations.
inline constexpr auto builtins = std::to_array<Builtin>({
    {"builtin:linear-forward", PERCEPTILE_LINEAR_FORWARD, PERCEPTILE_FP32, "linear_forward",
     "gemm/forward.cu"},
    {"builtin:linear-backward", PERCEPTILE_LINEAR_BACKWARD, PERCEPTILE_FP32, "linear_backward",
     "gemm/backward.cu"},
    {"builtin:weight-update", PERCEPTILE_WEIGHT_UPDATE, PERCEPTILE_FP32, "weight_update", "gemm/update.cu"},
    {"builtin:activation-forward", PERCEPTILE_ACTIVATION_FORWARD, PERCEPTILE_FP32, "activation_forward",
     "elementwise/activation.cu"},
    {"builtin:activation-backward", PERCEPTILE_ACTIVATION_BACKWARD, PERCEPTILE_FP32, "activation_backward",
     "elementwise/activation.cu"},
    {"builtin:loss", PERCEPTILE_LOSS, PERCEPTILE_FP32, "loss", "elementwise/loss.cu"},
    {"builtin:deform", PERCEPTILE_DEFORM, PERCEPTILE_FP32, "deform", "deform/deform.cu"},
    {"builtin:gemm", PERCEPTILE_GEMM, PERCEPTILE_FP32, "product", "gemm/product.cu"},
    {"builtin:gemm-fp16", PERCEPTILE_GEMM, PERCEPTILE_FP16, "product_fp16", ""},
    {"builtin:gemm-bf16", PERCEPTILE_GEMM, PERCEPTILE_BF16, "product_bf16", ""},
});

inline const Builtin* find_builtin(std::string_view name) {
  const auto* found = std::ranges::find(builtins, name, &Builtin::name);
  return found == builtins.end() ? nullptr : found;
}

inline std::string cublas_source(int operation, int storage, int arithmetic) {
  return "cublas:" + std::to_string(operation) + ":" + std::to_string(storage) + ":" +
         std::to_string(arithmetic);
}

/// What a worker loads for "cublas:fp32", "cublas:tf32", "cublas:fp16" or "cublas:bf16", the GEMMs that the
/// error bounds are calibrated against. Empty for any other name.
inline std::string cublas_named(std::string_view name) {
  constexpr std::array<std::string_view, 4> names{"cublas:fp32", "cublas:tf32", "cublas:fp16", "cublas:bf16"};
  const auto type = static_cast<int>(std::ranges::find(names, name) - names.begin());
  return type == std::ssize(names)
             ? ""
             : cublas_source(PERCEPTILE_GEMM, type == PERCEPTILE_TF32 ? PERCEPTILE_FP32 : type, type);
}

}  // namespace perceptile::testbed
