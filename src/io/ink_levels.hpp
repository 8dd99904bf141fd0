// From the values that a file holds to pixels: which scale they are on.
#pragma once

#include <cstdint>
#include <vector>

#include "io/labels.hpp"
#include "io/reading.hpp"
#include "io/table/shape.hpp"

namespace perceptile {

/// Makes `values` the pictures of `samples`, and records their size and range in its format. The range is
/// that of the options, or else the one that the values fill, with the lowest level as the background.
void set_pictures(Samples& samples, PictureSize size, std::vector<float> values, const Reading& reading);
void set_pictures(Samples& samples, PictureSize size, std::vector<std::uint8_t> values,
                  const Reading& reading);

inline InkLevels rising(InkLevels levels) {
  return levels.background < levels.ink ? levels : InkLevels{levels.ink, levels.background};
}

}  // namespace perceptile
