// A deformation's limits, as a recipe and as the kernel ABI hold them.
#pragma once

#include "perceptile/kernel_abi.h"
#include "perceptile/recipe.hpp"

namespace perceptile::reference {

inline perceptile_deformation to_abi(const Deformation& d) {
  return {d.enabled ? 1 : 0,
          {d.sigma.low, d.sigma.high},
          {d.alpha.low, d.alpha.high},
          {d.gamma.low, d.gamma.high},
          d.angle,
          d.narrow_angle,
          d.shear,
          d.shift,
          d.stroke,
          d.contrast,
          d.noise};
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
          d.stroke,
          d.contrast,
          d.noise};
}

}  // namespace perceptile::reference
