// From the values that a file holds to a Split's pixels.
#pragma once

#include <cstdint>
#include <vector>

#include "perceptile/dataset.hpp"

namespace perceptile {

/// Takes values from 0 to 1, -1 to 1 or 0 to 255, and throws an Error for any other range. They become bytes
/// if that loses nothing, so the same pictures give the same pixels however they were stored.
Split::Pixels to_pixels(std::vector<float> values);
/// Takes values from 0 to 255, or only 0 and 1.
Split::Pixels to_pixels(std::vector<std::uint8_t> values);

/// Swaps the rows and columns of each image.
void transpose_images(Split& split);

}  // namespace perceptile
