#pragma once

#include <cuda_runtime_api.h>

#include "perceptile/kernel_abi.h"
#include "perceptile/recipe.hpp"

namespace perceptile::deform {

/// The ABI's deformation, with an output of fp32, fp16 or bf16. `builtin::deform` says what workspace it
/// needs.
[[nodiscard]] cudaError_t launch(const perceptile_deform_args& args, perceptile_type output, void* workspace,
                                 cudaStream_t stream);

inline perceptile_deformation to_abi(const Deformation& d) {
  return {d.enabled ? 1 : 0,
          {d.sigma.low, d.sigma.high},
          {d.alpha.low, d.alpha.high},
          {d.gamma.low, d.gamma.high},
          d.angle,
          d.narrow_angle,
          d.shear,
          d.shift,
          d.stroke};
}

inline Deformation from_abi(const perceptile_deformation& d) {
  return {d.enabled != 0,
          {d.sigma[0], d.sigma[1]},
          {d.alpha[0], d.alpha[1]},
          {d.gamma[0], d.gamma[1]},
          d.angle,
          d.narrow_angle,
          d.shear,
          d.shift,
          d.stroke};
}

}  // namespace perceptile::deform
