#include <algorithm>
#include <cmath>
#include <variant>
#include <vector>

#include "io/pictures/raster.hpp"
#include "perceptile/error.hpp"
#include "perceptile/pictures.hpp"

namespace perceptile {
namespace pictures {
namespace {

/// The highest level, out of 255, that still counts as background.
constexpr int faint = 24;

cv::Mat image_of(const Split& split, std::size_t index) {
  const std::size_t area = static_cast<std::size_t>(split.height) * split.width;
  const double to_bytes = std::holds_alternative<std::vector<float>>(split.pixels) ? 255 : 1;
  const auto copy = [&](const auto& pixels) {
    const auto first = pixels.begin() + index * area;
    return cv::Mat(std::vector(first, first + area), true);
  };
  cv::Mat image;
  std::visit(copy, split.pixels).reshape(1, split.height).convertTo(image, CV_8U, to_bytes);
  return image;
}

/// A list for each measure, with an entry for each image. Lengths are shares of the image or of the subject.
struct ImageStatistics {
  std::vector<double> light_corner_counts, backgrounds, extents, offsets, rows, columns, strokes, bodies;

  void add(const cv::Mat& image) {
    light_corner_counts.push_back(light_corners(image));
    backgrounds.push_back(quantile(rim(image), 0.4));
    const cv::Rect2d box = cv::boundingRect(image > faint);
    if (box.empty()) return;
    extents.push_back(std::max(box.width / image.cols, box.height / image.rows));
    const cv::Point2d centre = (box.tl() + box.br()) / 2;
    offsets.push_back(std::hypot(centre.x / image.cols - 0.5, centre.y / image.rows - 0.5));
    const cv::Moments mass = cv::moments(image);
    rows.push_back((mass.m01 / mass.m00 + 0.5) / image.rows);
    columns.push_back((mass.m10 / mass.m00 + 0.5) / image.cols);

    const double scale = 112.0 / longer_side(image.size());  // to see fractions of a pixel
    const cv::Mat fine = scaled(image, scale);
    const double span = scale * std::max(box.width, box.height);
    strokes.push_back(stroke_width(fine > quantile(image, 0.9, image > faint) / 2.0) / span);
    bodies.push_back(stroke_width(fine > faint) / span);
  }
};

float percentile(std::vector<double> values, int percent) {
  std::ranges::sort(values);
  return static_cast<float>(values[(values.size() - 1) * percent / 100]);
}

}  // namespace
}  // namespace pictures

Framing measure_framing(const Split& split) {
  using Kind = Framing::Kind;
  using pictures::percentile;
  const std::size_t values = std::visit([](const auto& pixels) { return pixels.size(); }, split.pixels);
  if (split.height < 1 || split.width < 1 || values != split.count() * split.height * split.width) {
    throw Error("the split's pixels do not fit its size and its labels");
  }
  constexpr std::size_t max_images = 200;
  const std::size_t count = std::min(split.count(), max_images);
  pictures::ImageStatistics statistics;
  for (std::size_t i = 0; i < count; ++i)
    statistics.add(pictures::image_of(split, i * split.count() / count));

  Framing framing{.kind = Kind::whole, .height = split.height, .width = split.width};
  if (statistics.extents.empty() || percentile(statistics.light_corner_counts, 70) > 0) return framing;
  framing.kind = Kind::plain;
  if (percentile(statistics.backgrounds, 75) > pictures::faint) return framing;
  // Images that were fitted to their subject all show it at one size, and near the middle.
  const bool one_size = percentile(statistics.extents, 85) <= 1.12 * percentile(statistics.extents, 15);
  if (!one_size || percentile(statistics.offsets, 50) > 0.1) return framing;
  framing.extent = percentile(statistics.extents, 50);
  framing.stroke = std::min(percentile(statistics.strokes, 50), 0.5F);
  framing.centre = {percentile(statistics.rows, 50), percentile(statistics.columns, 50)};
  constexpr float boldest_writing = 0.225F;  // MNIST and USPS have 0.18, and Fashion-MNIST 0.26
  framing.kind = percentile(statistics.bodies, 50) <= boldest_writing ? Kind::strokes : Kind::object;
  return framing;
}

}  // namespace perceptile
