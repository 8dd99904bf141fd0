#pragma once

#include "io/pictures/raster.hpp"

namespace perceptile::pictures {

/// A mask of the character in a grey or RGB picture, cropped to it, at whatever scale it was found. Empty if
/// the picture is blank. Throws an Error if it holds several characters.
cv::Mat find_glyph(const cv::Mat& picture);

}  // namespace perceptile::pictures
