#pragma once

#include <cstdint>

#include "io/pictures/decode.hpp"

namespace perceptile {

/// Rec. 601's weights. They sum to 256, so a grey pixel keeps its level.
inline std::uint8_t luminance(const std::uint8_t* rgb) {
  return static_cast<std::uint8_t>((77 * rgb[0] + 150 * rgb[1] + 29 * rgb[2] + 128) >> 8);
}

/// Lays a picture of 2 or 4 channels on a background that keeps its ink visible. Others stay as they are.
Picture opaque(Picture picture);

}  // namespace perceptile
