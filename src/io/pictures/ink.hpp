#pragma once

#include "io/pictures/raster.hpp"

namespace perceptile::pictures {

/// How far each pixel differs from the paper around it, whatever the paper's colour and lighting.
struct Ink {
  cv::Mat strength;  ///< 0 on average paper, and 255 for black on white or white on black
  double noise = 0;  ///< a strength that the paper's own grain seldom reaches
  int pen = 0;       ///< the width of the bolder strokes

  /// The strength of the strongest strokes. Too few pixels to make a stroke do not count.
  [[nodiscard]] int peak() const;
};

/// What a dark strip along the picture's side is taken for.
enum class Strips { table_or_shadow, strokes };

/// `picture` is grey or RGB.
Ink lift_ink(const cv::Mat& picture, Strips strips);

}  // namespace perceptile::pictures
