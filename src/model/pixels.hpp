// From the values that a file holds to a Split's pixels.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "perceptile/dataset.hpp"
#include "perceptile/framing.hpp"

namespace perceptile {

/// The least and the greatest of some pixel values.
struct PixelRange {
  float low = HUGE_VALF;
  float high = -HUGE_VALF;
  bool finite = true;

  explicit PixelRange(std::span<const float> values);

  /// The levels, if the values run from 0 to 1, -1 to 1 or 0 to 255.
  [[nodiscard]] std::optional<InkLevels> usual_levels() const;
  /// Throws an Error if a value is not finite.
  void require_finite() const;
  /// For a message: "its pixels run from 0 to 510".
  [[nodiscard]] std::string text() const;
};

/// `levels` must span the values. The pixels become bytes if that loses nothing, so the same pictures give
/// the same pixels however they were stored.
Split::Pixels to_pixels(std::vector<float> values, InkLevels levels);
/// Throws an Error unless the values have usual levels.
Split::Pixels to_pixels(std::vector<float> values);
/// The levels are 0 and 255, or 0 and 1 if there is nothing else.
Split::Pixels to_pixels(std::vector<std::uint8_t> values);

/// Swaps the rows and columns of each image.
void transpose_images(Split& split);

}  // namespace perceptile
