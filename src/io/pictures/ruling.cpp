// Lines are found and erased running across. Those that run down get the same on the transposed picture.
#include "io/pictures/ruling.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace perceptile::pictures {
namespace {

constexpr double steepest_line = 20 * CV_PI / 180;
/// No digit has this many parallel bars.
constexpr std::size_t fewest_lines_of_a_ruling = 4;

struct RuledLine {
  double left = 0;  ///< y at x = 0
  double slope = 0;
  int thickness = 0;
  int strength = 0;
  bool spans_picture = false;

  [[nodiscard]] int weight() const { return thickness * strength; }
  [[nodiscard]] int y(int x) const { return cvRound(left + slope * x); }
  /// The rows that it may cover in column `x`, allowing for a slight bend.
  [[nodiscard]] cv::Range rows(int x, const cv::Mat& image) const {
    const int reach = thickness + 2;
    return {std::clamp(y(x) - reach, 0, image.rows), std::clamp(y(x) + reach + 1, 0, image.rows)};
  }
};

int median_of(std::vector<int> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

/// The ink of column `x` that the path at `y` meets, or passes within two pixels.
cv::Range run_near(const cv::Mat& mask, int x, int y) {
  const auto inked = [&](int row) { return row >= 0 && row < mask.rows && mask.at<uchar>(row, x) != 0; };
  for (const int start : {y, y - 1, y + 1, y - 2, y + 2}) {
    if (!inked(start)) continue;
    cv::Range run(start, start + 1);
    while (inked(run.start - 1)) --run.start;
    while (inked(run.end)) ++run.end;
    return run;
  }
  return {0, 0};
}

/// Fills in what the ink along the line's path says of it. False if that is no long, thin line.
bool measure(RuledLine& line, const cv::Mat& strength, const cv::Mat& mask) {
  std::vector<int> columns, thicknesses, strengths;
  int first = mask.cols, last = 0;  // a slanted line may leave by the top or the bottom
  for (int x = 0; x < mask.cols; ++x) {
    if (line.y(x) < 0 || line.y(x) >= mask.rows) continue;
    first = std::min(first, x);
    last = x;
    const cv::Range run = run_near(mask, x, line.y(x));
    if (run.empty()) continue;
    columns.push_back(x);
    thicknesses.push_back(run.size());
    int strongest = 0;
    for (int y = run.start; y < run.end; ++y) strongest = std::max<int>(strongest, strength.at<uchar>(y, x));
    strengths.push_back(strongest);
  }
  const int length = static_cast<int>(columns.size());
  if (length <= mask.cols * 2 / 5) return false;
  line.thickness = median_of(thicknesses);
  line.strength = median_of(strengths);
  const int slack = mask.cols / 50;
  line.spans_picture =
      columns.front() <= first + slack && columns.back() >= last - slack && length >= 0.85 * (last - first);
  return length >= (line.spans_picture ? 12 : 25) * line.thickness;
}

std::vector<RuledLine> lines_across(const cv::Mat& strength, double threshold, int pen_weight) {
  cv::Mat mask = strength > threshold;
  std::vector<cv::Vec2f> candidates;  // the best first
  cv::HoughLines(mask, candidates, 1, 2.0 / mask.cols, mask.cols * 2 / 5, 0, 0, CV_PI / 2 - steepest_line,
                 CV_PI / 2 + steepest_line);
  constexpr std::size_t max_candidates = 2000;
  candidates.resize(std::min(candidates.size(), max_candidates));

  std::vector<RuledLine> lines;
  for (const cv::Vec2f& candidate : candidates) {
    const double distance = candidate[0], angle = candidate[1];
    RuledLine line{.left = distance / std::sin(angle), .slope = -std::cos(angle) / std::sin(angle)};
    if (!measure(line, strength, mask)) continue;
    lines.push_back(line);
    for (int x = 0; x < mask.cols; ++x) mask(line.rows(x, mask), {x, x + 1}) = 0;
  }
  const auto may_be_a_stroke = [&](const RuledLine& line) {
    return !line.spans_picture && 2.5 * line.weight() >= pen_weight;
  };
  if (lines.size() < fewest_lines_of_a_ruling) std::erase_if(lines, may_be_a_stroke);
  return lines;
}

/// Ink on a line's path is kept only if it is either thicker than the line or stronger.
void erase_across(cv::Mat& strength, const std::vector<RuledLine>& lines) {
  for (const RuledLine& line : lines) {
    cv::Mat thicker;
    cv::morphologyEx(strength, thicker, cv::MORPH_OPEN, cv::Mat::ones((line.thickness + 2) | 1, 1, CV_8U),
                     {-1, -1}, 1, cv::BORDER_CONSTANT, 0);
    for (int x = 0; x < strength.cols; ++x) {
      const cv::Range rows = line.rows(x, strength);
      for (int y = rows.start; y < rows.end; ++y) {
        auto& pixel = strength.at<uchar>(y, x);
        pixel = pixel > 1.5 * line.strength ? pixel : thicker.at<uchar>(y, x);
      }
    }
  }
}

/// In a picture that was cropped to its digit, the stem of a 1 or a 4 and the bar of a 7 run from edge to
/// edge too. Then nearly all the ink is one piece as tall as the picture.
bool is_one_tall_piece(const cv::Mat& mask) {
  cv::Mat labels, stats, centres;
  const int count = cv::connectedComponentsWithStats(mask, labels, stats, centres);
  const int all = cv::countNonZero(mask);
  for (int piece = 1; piece < count; ++piece) {
    const int* piece_stats = stats.ptr<int>(piece);
    if (piece_stats[cv::CC_STAT_AREA] >= 0.9 * all)
      return piece_stats[cv::CC_STAT_HEIGHT] >= 0.95 * mask.rows;
  }
  return false;
}

}  // namespace

void remove_ruling(Ink& ink) {
  const int peak = ink.peak();
  const double threshold = std::max(ink.noise, 0.2 * peak);
  const std::vector<RuledLine> across = lines_across(ink.strength, threshold, ink.pen * peak);
  const std::vector<RuledLine> down = lines_across(ink.strength.t(), threshold, ink.pen * peak);
  if (across.empty() && down.empty()) return;

  cv::Mat rest = ink.strength.clone();
  erase_across(rest, across);
  rest = rest.t();
  erase_across(rest, down);
  rest = rest.t();

  const double pen = stroke_width(rest > threshold);
  const auto is_of_the_pen = [&](const RuledLine& line) { return line.weight() >= 0.6 * pen * peak; };
  const bool are_strokes = across.size() + down.size() <= 2 && std::ranges::all_of(across, is_of_the_pen) &&
                           std::ranges::all_of(down, is_of_the_pen) &&
                           is_one_tall_piece(ink.strength > threshold);
  if (are_strokes) return;
  ink.strength = rest;
  // The lines' blurred fringes stay behind.
  for (const auto& lines : {across, down}) {
    for (const RuledLine& line : lines) ink.noise = std::max(ink.noise, 0.25 * line.strength);
  }
}

}  // namespace perceptile::pictures
