// A deformation's limits and its grid, as a recipe and as the kernel ABI hold them.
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

static_assert(static_cast<int>(Interpolation::bilinear) == PERCEPTILE_BILINEAR &&
              static_cast<int>(Interpolation::bicubic) == PERCEPTILE_BICUBIC);

inline InputMapping grid_of(const perceptile_deform_args& args) {
  return {.height = static_cast<int>(args.grid_height),
          .width = static_cast<int>(args.grid_width),
          .scale = args.scale,
          .offset = args.offset,
          .interpolation = Interpolation{args.interpolation}};
}

/// Whether the call names an interpolation, and stays inside the order, outside which the shuffle's walk need
/// not end.
inline bool is_valid(const perceptile_deform_args& args) {
  return (args.interpolation == PERCEPTILE_BILINEAR || args.interpolation == PERCEPTILE_BICUBIC) &&
         args.first >= 0 && args.first + args.dims.rows <= args.count && args.count <= UINT32_MAX;
}

}  // namespace perceptile::reference
