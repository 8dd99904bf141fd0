// A stroke has two edges that face each other, which a shadow or a table has not. From each edge a ray is
// sent downhill and another uphill, and one that meets such an edge votes for a dark or a light stroke of its
// length.
#include "io/pictures/pen.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace perceptile::pictures {
namespace {

class Slopes {
 public:
  explicit Slopes(const cv::Mat& grey) : grey_(grey) {
    cv::Sobel(grey, across_, CV_16S, 1, 0, 3, 1, 0, cv::BORDER_REPLICATE);
    cv::Sobel(grey, down_, CV_16S, 0, 1, 3, 1, 0, cv::BORDER_REPLICATE);
    cv::Mat steepness;
    cv::convertScaleAbs(cv::abs(across_) + cv::abs(down_), steepness);
    // The flattest fifth of the picture is paper. This is about four standard deviations of its slopes.
    gentlest_edge_ = std::clamp(5 * quantile(steepness, 0.2) / sobel_gain, 0.75, 4.0);
  }

  /// `sign` is -1 for dark strokes and 1 for light ones.
  [[nodiscard]] std::vector<double> votes_by_width(int sign) const {
    std::vector<double> by_width(longer_side(grey_.size()) / 3 + 2);
    for (int y = 0; y < grey_.rows; ++y) {
      for (int x = y % 2; x < grey_.cols; x += 2) cast({x, y}, sign, by_width);
    }
    return by_width;
  }

 private:
  /// The Sobel operator's answer to a slope of one level a pixel.
  static constexpr double sobel_gain = 8;

  /// In levels a pixel.
  [[nodiscard]] cv::Point2d slope(cv::Point at) const {
    return cv::Point2d(across_(at), down_(at)) / sobel_gain;
  }

  /// Edges count for less near the sides of the picture, where clutter gathers.
  [[nodiscard]] double centrality(cv::Point at) const {
    const auto bump = [](double share) { return 4 * share * (1 - share); };
    return 0.05 + bump(1.0 * at.x / grey_.cols) * bump(1.0 * at.y / grey_.rows);
  }

  void cast(cv::Point start, int sign, std::vector<double>& by_width) const {
    if (slope(start).dot(slope(start)) < gentlest_edge_ * gentlest_edge_) return;
    const double steepness = cv::norm(slope(start));
    const cv::Point2d direction = slope(start) * (sign / steepness);
    int depth = 0;
    for (int length = 1; length < std::ssize(by_width); ++length) {
      const cv::Point at = start + cv::Point(direction * length);
      if (!all_of(grey_).contains(at)) return;
      const int contrast = sign * (grey_(at) - grey_(start));
      depth = std::max(depth, contrast);
      if (contrast > 0) continue;
      // Grain is shallow and shadows are soft, so their votes weigh almost nothing.
      const double weaker = std::min(-sign * slope(at).dot(direction), steepness);
      if (weaker >= gentlest_edge_) by_width[length] += weaker * weaker * weaker * depth * centrality(start);
      return;
    }
  }

  cv::Mat_<uchar> grey_;
  cv::Mat_<short> across_, down_;
  double gentlest_edge_;
};

/// The gaps between strokes look like strokes of the other kind, but are wider.
double narrow_votes(const std::vector<double>& by_width) {
  double sum = 0;
  for (std::size_t width = 1; width < by_width.size(); ++width)
    sum += by_width[width] / static_cast<double>(width);
  return sum;
}

Pen elect(bool dark, const std::vector<double>& by_width) {
  Pen pen{.dark = dark, .clarity = std::accumulate(by_width.begin(), by_width.end(), 0.0)};
  // The widest strokes may be the shadow of an arm, so they count only if there is little else.
  const double narrower = std::accumulate(by_width.begin(), by_width.begin() + std::ssize(by_width) / 3, 0.0);
  const double counted = narrower >= 0.1 * pen.clarity ? narrower : pen.clarity;
  for (double seen = 0; seen < 0.8 * counted;) seen += by_width[++pen.width];
  return pen;
}

}  // namespace

Pen find_pen(const cv::Mat& grey) {
  const Slopes slopes(grey);
  const std::vector<double> dark = slopes.votes_by_width(-1), light = slopes.votes_by_width(1);
  const auto winner = [&](double odds_of_dark) {
    return odds_of_dark * narrow_votes(dark) >= narrow_votes(light) ? elect(true, dark) : elect(false, light);
  };
  const Pen pen = winner(1);
  if (pen.width * 16 < longer_side(grey.size())) return pen;
  // The gaps in a bold glyph are as narrow as its strokes. Such a glyph fills the picture, so the rim shows
  // paper and not a table top.
  return winner(quantile(rim(grey), 0.5) >= cv::mean(grey)[0] ? 3 : 1.0 / 3);
}

}  // namespace perceptile::pictures
