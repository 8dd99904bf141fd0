#pragma once

#include <cuda_runtime_api.h>

#include "perceptile/kernel_abi.h"

namespace perceptile::deform {

/// What the library asks for beyond the ABI.
struct Options {
  perceptile_type output = PERCEPTILE_FP32;  ///< or fp16 or bf16
  bool alike = false;                        ///< every image gets the draws of sample 0
};

/// The ABI's deformation. `builtin::deform` says what workspace it needs.
[[nodiscard]] cudaError_t launch(const perceptile_deform_args& args, Options options, void* workspace,
                                 cudaStream_t stream);

}  // namespace perceptile::deform
