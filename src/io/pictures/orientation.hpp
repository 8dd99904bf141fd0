// A camera stores its sensor's rows, and notes in EXIF how it was held.
#pragma once

#include <string_view>

#include "io/pictures/decode.hpp"

namespace perceptile {

/// The orientation of a JPEG or PNG file, from 1 to 8. Without one, or with damaged EXIF data: 1, upright.
int exif_orientation(std::string_view file);

Picture upright(Picture stored, int orientation);

}  // namespace perceptile
