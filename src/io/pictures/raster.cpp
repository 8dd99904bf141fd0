#include "io/pictures/raster.hpp"

#include <array>
#include <vector>

namespace perceptile::pictures {

cv::Mat resized(const cv::Mat& image, cv::Size size) {
  cv::Mat result;
  const bool shrinks = size.width <= image.cols && size.height <= image.rows;
  cv::resize(image, result, size, 0, 0, shrinks ? cv::INTER_AREA : cv::INTER_LINEAR);
  return result;
}

cv::Mat scaled(const cv::Mat& image, double factor) {
  return resized(image,
                 {std::max(1, cvRound(image.cols * factor)), std::max(1, cvRound(image.rows * factor))});
}

cv::Mat square(int radius) { return cv::Mat::ones(2 * radius + 1, 2 * radius + 1, CV_8U); }

int quantile(const cv::Mat& image, double share, const cv::Mat& mask) {
  std::array<int, 256> counts{};
  int total = 0;
  for (int y = 0; y < image.rows; ++y) {
    for (int x = 0; x < image.cols; ++x) {
      if (!mask.empty() && mask.at<uchar>(y, x) == 0) continue;
      ++counts[image.at<uchar>(y, x)];
      ++total;
    }
  }
  int level = 0;
  for (int seen = counts[0]; seen < share * total;) seen += counts[++level];
  return level;
}

cv::Mat rim(const cv::Mat& image) {
  cv::Mat sides;
  cv::hconcat(std::vector<cv::Mat>{image.row(0), image.row(image.rows - 1), image.col(0).t(),
                                   image.col(image.cols - 1).t()},
              sides);
  return sides;
}

std::array<int, 4> corners(const cv::Mat& image) {
  const int bottom = image.rows - 1, right = image.cols - 1;
  std::array<int, 4> levels{image.at<uchar>(0, 0), image.at<uchar>(0, right), image.at<uchar>(bottom, 0),
                            image.at<uchar>(bottom, right)};
  std::ranges::sort(levels);
  return levels;
}

int light_corners(const cv::Mat& image) {
  double darkest = 0, lightest = 0;
  cv::minMaxLoc(image, &darkest, &lightest);
  return static_cast<int>(
      std::ranges::count_if(corners(image), [&](int level) { return 2 * level > darkest + lightest; }));
}

cv::Mat distance_to(const cv::Mat& mask) {
  cv::Mat distance;
  cv::distanceTransform(mask == 0, distance, cv::DIST_L2, cv::DIST_MASK_5);
  return distance;
}

double stroke_width(const cv::Mat& mask) {
  std::vector<std::vector<cv::Point>> contours;
  cv::findContours(mask, contours, cv::RETR_LIST, cv::CHAIN_APPROX_SIMPLE);
  double outline = 0;
  // A contour runs through the centres of the outer pixels, so it is shorter than their edge.
  for (const std::vector<cv::Point>& contour : contours) outline += cv::arcLength(contour, true) + 4;
  return contours.empty() ? 0 : 2 * cv::countNonZero(mask) / outline;
}

}  // namespace perceptile::pictures
