// A morphological closing paints over whatever is dark and narrower than its window, and so gives the paper
// without the ink. The window is a few pens wide. Shadows and the table under the sheet are wider, and stay
// part of the paper.
#include "io/pictures/ink.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "io/pictures/pen.hpp"

namespace perceptile::pictures {
namespace {

/// Luminance has the least noise. Yellow on white, or red on green, shows only in a single channel.
std::pair<cv::Mat, Pen> clearest_channel(const cv::Mat& picture) {
  if (picture.channels() == 1) return {picture, find_pen(picture)};
  cv::Mat luminance;
  cv::cvtColor(picture, luminance, cv::COLOR_RGB2GRAY);
  std::pair clearest(luminance, find_pen(luminance));
  double to_beat = 16 * clearest.second.clarity;  // twice the contrast
  std::vector<cv::Mat> channels;
  cv::split(picture, channels);
  for (const cv::Mat& channel : channels) {
    constexpr int min_colour = 12;
    if (cv::norm(channel, luminance, cv::NORM_INF) < min_colour) continue;
    const Pen pen = find_pen(channel);
    if (pen.clarity <= to_beat) continue;
    to_beat = pen.clarity;
    clearest = {channel, pen};
  }
  return clearest;
}

/// `grey` with whatever is dark and fits the window painted over.
cv::Mat paper_of(const cv::Mat& grey, int radius, Strips strips) {
  const int margin = strips == Strips::strokes ? 0 : radius;  // in which the picture goes on as it ends
  cv::Mat paper;
  cv::copyMakeBorder(grey, paper, margin, margin, margin, margin, cv::BORDER_REPLICATE);
  cv::morphologyEx(paper, paper, cv::MORPH_CLOSE, square(radius));
  return paper(grown(all_of(paper), -margin));
}

/// A soft shadow that fits the window passes for faint ink. It shows as the local mean away from the strokes.
cv::Mat haze_of(const Ink& ink, int radius) {
  cv::Mat strokes, clear, sum, count, haze;
  cv::dilate(ink.strength > ink.peak() * 0.6, strokes, square(2));
  cv::Mat(strokes == 0).convertTo(clear, CV_32F, 1.0 / 255);
  ink.strength.convertTo(sum, CV_32F);
  const cv::Size window(2 * radius + 1, 2 * radius + 1);
  cv::blur(sum.mul(clear), sum, window);
  cv::blur(clear, count, window);
  cv::divide(sum, cv::max(count, 0.25), haze, 1, CV_8U);
  return haze;
}

}  // namespace

int Ink::peak() const {
  const double shortest_stroke = std::max(12, longer_side(strength.size()) / 20);
  return quantile(strength, 1 - shortest_stroke / static_cast<double>(strength.total()));
}

Ink lift_ink(const cv::Mat& picture, Strips strips) {
  cv::Mat smooth;
  cv::GaussianBlur(picture, smooth, {}, 0.9);
  const auto [channel, pen] = clearest_channel(smooth);
  const cv::Mat grey = pen.dark ? channel : cv::Mat(255 - channel);
  const int side = longer_side(grey.size());
  const int radius = std::clamp(3 * pen.width / 2, side / 50, side / 4);
  const cv::Mat paper = paper_of(grey, radius, strips);
  // Ink takes a share of the light, so dividing evens out shadows. The bound keeps a dark table's grain
  // small.
  Ink ink;
  ink.pen = pen.width;
  cv::divide(paper - grey, cv::max(paper, std::max(64, quantile(paper, 0.9) * 2 / 3)), ink.strength, 255);

  // Bold ink can cover most of the picture, so the paper is judged by low quantiles, and with a bound. For
  // Gaussian grain these two are a standard deviation apart, and the mean is two thirds of one above.
  constexpr double roughest_paper = 14;
  const double low = quantile(ink.strength, 0.05);
  const double deviation = std::min(quantile(ink.strength, 0.25) - low, roughest_paper);
  ink.noise = 4 * deviation;
  ink.strength -= low + 5 * deviation / 3;
  ink.strength -= haze_of(ink, radius);
  return ink;
}

}  // namespace perceptile::pictures
