#pragma once

#include <cuda_runtime_api.h>

#include "perceptile/kernel_abi.h"

namespace perceptile::deform {

/// The ABI's deformation, with an output of fp32, fp16 or bf16. `builtin::deform` says what workspace it
/// needs.
[[nodiscard]] cudaError_t launch(const perceptile_deform_args& args, perceptile_type output, void* workspace,
                                 cudaStream_t stream);

}  // namespace perceptile::deform
