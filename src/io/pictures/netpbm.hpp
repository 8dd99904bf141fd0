// PGM and PPM: "P2" or "P3" for text, "P5" or "P6" for bytes, the width, the height, the level of white, and
// then the samples.
#pragma once

#include <string_view>

#include "io/pictures/decode.hpp"

namespace perceptile {

Picture decode_netpbm(std::string_view file);

}  // namespace perceptile
