// An image in a frame of zeros, so that a look-up anywhere needs no branch. The CPU and the GPU share it.
#pragma once

#include <cstdint>

#include "reference/image.hpp"

namespace perceptile::deform {

/// A source for the formulas of reference/image.hpp. The frame is as wide as a clamped look-up can reach, and
/// the zeros after one row are also those before the next.
class FramedImage {
 public:
  /// How many floats the image and its frame take.
  PERCEPTILE_PORTABLE static std::int64_t size(Interpolation kind, std::int64_t rows, std::int64_t columns) {
    const int margin = margin_of(kind);
    return (rows + 2 * margin - 1) * (columns + margin) + margin - 1;
  }

  /// `memory` holds `size` floats, and those that `at` is not used to set must be 0.
  PERCEPTILE_PORTABLE FramedImage(float* memory, Interpolation kind, int rows, int columns)
      : height(rows),
        width(columns),
        pitch_(columns + margin_of(kind)),
        origin_(memory + (margin_of(kind) - 1) * (pitch_ + 1)) {}

  [[nodiscard]] PERCEPTILE_PORTABLE float& at(int y, int x) const { return origin_[y * pitch_ + x]; }

  int height;
  int width;

 private:
  /// Rows below the image, and columns to its right. Above it and to its left there is one fewer.
  PERCEPTILE_PORTABLE static int margin_of(Interpolation kind) { return 2 * reference::radius_of(kind); }

  int pitch_;
  float* origin_;
};

}  // namespace perceptile::deform
