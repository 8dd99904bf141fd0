// Images that are neither deformed nor resized, and so need no look-up. The CPU and the GPU share this.
#pragma once

#include "perceptile/kernel_abi.h"
#include "reference/deform.hpp"
#include "reference/deform_abi.hpp"

namespace perceptile::deform {

inline bool is_unwarped(const perceptile_deform_args& args) {
  const InputMapping grid = reference::grid_of(args);
  return args.deformation.enabled == 0 && args.height == grid.height && args.width == grid.width;
}

/// What `reference::plain_pixel` gives for a pixel of such an image.
template <typename Pixel>
PERCEPTILE_PORTABLE float unwarped_pixel(const InputMapping& grid, Pixel pixel) {
  const float value = reference::intensity(pixel);
  return reference::mapped(
      grid, grid.interpolation == Interpolation::bicubic ? reference::clamped(value, 0, 1) : value);
}

}  // namespace perceptile::deform
