// From the values that a file holds to a Split's pixels.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "perceptile/dataset.hpp"
#include "perceptile/io.hpp"

namespace perceptile {

/// The levels of `values` if they run from 0 to 1, -1 to 1 or 0 to 255.
std::optional<InkLevels> usual_levels(std::span<const float> values);

/// Without `levels`, throws an Error unless they are usual ones. The pixels become bytes if that loses
/// nothing, so the same pictures give the same pixels however they were stored.
Split::Pixels to_pixels(std::vector<float> values, std::optional<InkLevels> levels);
/// Without `levels`, they are 0 and 255, or 0 and 1 if there is nothing else.
Split::Pixels to_pixels(std::vector<std::uint8_t> values, std::optional<InkLevels> levels);

/// Swaps the rows and columns of each image.
void transpose_images(Split& split);

}  // namespace perceptile
