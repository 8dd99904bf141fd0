#pragma once

#include "io/pictures/raster.hpp"

namespace perceptile::pictures {

/// What a picture's strokes are like.
struct Pen {
  bool dark = true;    ///< darker than the paper
  int width = 0;       ///< which few strokes exceed, in pixels; 0 if none stands out from the grain
  double clarity = 0;  ///< grows with the strokes' length, and with the fourth power of their contrast
};

/// `grey` should be slightly blurred.
Pen find_pen(const cv::Mat& grey);

}  // namespace perceptile::pictures
