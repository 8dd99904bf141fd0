// Small operations on images of one byte a pixel. In a mask, ink is 255 and the rest is 0.
#pragma once

#include <algorithm>
#include <array>
#include <opencv2/imgproc.hpp>

namespace perceptile::pictures {

inline int longer_side(cv::Size size) { return std::max(size.width, size.height); }
inline cv::Rect all_of(const cv::Mat& image) { return {{}, image.size()}; }
inline cv::Rect grown(cv::Rect box, int margin) {
  return {box.x - margin, box.y - margin, box.width + 2 * margin, box.height + 2 * margin};
}

/// Averages when it shrinks, so that no thin stroke falls between the samples.
cv::Mat resized(const cv::Mat& image, cv::Size size);
cv::Mat scaled(const cv::Mat& image, double factor);
/// A square structuring element that reaches `radius` pixels from its centre.
cv::Mat square(int radius);

/// The level that `share` of the pixels do not exceed. A mask chooses the pixels.
int quantile(const cv::Mat& image, double share, const cv::Mat& mask = {});
/// The pixels along the four sides, as one row.
cv::Mat rim(const cv::Mat& image);
/// The levels of the four corners, the darkest first.
std::array<int, 4> corners(const cv::Mat& image);
/// How many corners are nearer to the image's lightest level than to its darkest.
int light_corners(const cv::Mat& image);

/// For each pixel, how far it is from the mask's ink, as a float.
cv::Mat distance_to(const cv::Mat& mask);
/// The mean width of a mask's strokes: twice their area over their outline. 0 if there are none.
double stroke_width(const cv::Mat& mask);

}  // namespace perceptile::pictures
