#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <utility>

#include "io/pictures/decode.hpp"
#include "io/pictures/glyph.hpp"
#include "perceptile/error.hpp"
#include "perceptile/pictures.hpp"
#include "util/files.hpp"

namespace perceptile {
namespace pictures {
namespace {

/// A subject is shaped and placed on a canvas with about this side, and then averaged down to the image.
constexpr int canvas_side = 224;
/// A picture whose levels span less than this, out of 255, is blank.
constexpr int min_contrast = 8;

int canvas_factor(const Framing& framing) {
  return std::max(1, canvas_side / std::max(framing.height, framing.width));
}

cv::Size canvas_size(const Framing& framing) {
  return cv::Size(framing.width, framing.height) * canvas_factor(framing);
}

/// The factor that makes a subject of this size span as much of the canvas as the framing says.
double fitting_scale(cv::Size subject, const Framing& framing) {
  const cv::Size2d room = canvas_size(framing);
  return framing.extent * std::min(room.width / subject.width, room.height / subject.height);
}

/// Puts `centre`, a point of the fitted subject, as near to `target` as is possible without cutting it.
cv::Mat place(const cv::Mat& fitted, cv::Point2d centre, cv::Point2d target, const Framing& framing) {
  cv::Mat canvas = cv::Mat::zeros(canvas_size(framing), CV_8U);
  const cv::Point corner(std::clamp(cvRound(target.x - centre.x), 0, canvas.cols - fitted.cols),
                         std::clamp(cvRound(target.y - centre.y), 0, canvas.rows - fitted.rows));
  fitted.copyTo(canvas(cv::Rect(corner, fitted.size())));
  return resized(canvas, {framing.width, framing.height});
}

/// Strokes that are thinner than `share` of the glyph's extent are widened to it. Bolder ones are common in
/// any data set, and thinning can break them, so they stay.
cv::Mat with_stroke(const cv::Mat& glyph, double share) {
  // Widening by r on each side adds 2r to the width and to the extent.
  const double radius = (share * longer_side(glyph.size()) - stroke_width(glyph)) / (2 * (1 - share));
  if (radius < 0.5) return glyph;
  const int margin = cvCeil(radius) + 1;
  cv::Mat padded;
  cv::copyMakeBorder(glyph, padded, margin, margin, margin, margin, cv::BORDER_CONSTANT | cv::BORDER_ISOLATED,
                     0);
  const cv::Mat widened = distance_to(padded) <= radius + 0.5;
  return widened(cv::boundingRect(widened));
}

cv::Mat frame_strokes(const cv::Mat& picture, const Framing& framing) {
  cv::Mat glyph = find_glyph(picture);
  if (glyph.empty()) return {};
  if (const int extent = longer_side(glyph.size()); extent < canvas_side / 2) {
    glyph = scaled(glyph, static_cast<double>(canvas_side) / extent) > 100;
  }
  glyph = with_stroke(glyph, framing.stroke);
  const cv::Mat fitted = scaled(glyph, fitting_scale(glyph.size(), framing));
  const cv::Moments mass = cv::moments(fitted);
  if (mass.m00 == 0) return {};
  const cv::Size2d canvas = canvas_size(framing);
  const cv::Point2d target(framing.centre[1] * canvas.width, framing.centre[0] * canvas.height);
  return place(fitted, {mass.m10 / mass.m00 + 0.5, mass.m01 / mass.m00 + 0.5}, target, framing);
}

cv::Mat frame_object(const cv::Mat& grey, const Framing& framing) {
  const cv::Mat image = scaled(grey, std::min(1.0, 4.0 * canvas_side / longer_side(grey.size())));
  // An object may fill most of the rim, but hardly the corners. Taking the middle two of the four levels
  // allows for one covered corner.
  const std::array<int, 4> levels = corners(image);
  const int background = levels[1] < 128 ? levels[1] : levels[2];
  cv::Mat shades;
  cv::absdiff(image, background, shades);
  const int strongest = quantile(shades, 1);
  if (strongest < min_contrast) return {};

  cv::Mat mask = shades > std::max(2 * quantile(rim(shades), 0.5), strongest / 16);
  cv::morphologyEx(mask, mask, cv::MORPH_OPEN, square(longer_side(mask.size()) / 150));  // grain and dust
  const cv::Rect box = cv::boundingRect(mask);
  if (box.empty()) return {};
  const cv::Mat fitted = scaled(shades(box), fitting_scale(box.size(), framing));
  const cv::Mat placed =
      place(fitted, cv::Point2d(fitted.size()) / 2, cv::Point2d(canvas_size(framing)) / 2, framing);
  return placed * (255.0 / std::max(1, quantile(placed, 1)));
}

cv::Mat frame_whole(const cv::Mat& grey, const Framing& framing) {
  if (quantile(grey, 1) - quantile(grey, 1.0 / static_cast<double>(grey.total())) < min_contrast) return {};
  const cv::Mat image = resized(grey, {framing.width, framing.height});
  const bool on_light = framing.kind == Framing::Kind::plain && light_corners(image) >= 3;
  return on_light ? 255 - image : image;
}

cv::Mat frame(const cv::Mat& picture, const Framing& framing) {
  if (framing.kind == Framing::Kind::strokes) return frame_strokes(picture, framing);
  cv::Mat grey = picture;
  if (picture.channels() == 3) cv::cvtColor(picture, grey, cv::COLOR_RGB2GRAY);
  return framing.kind == Framing::Kind::object ? frame_object(grey, framing) : frame_whole(grey, framing);
}

}  // namespace
}  // namespace pictures

std::optional<Split> frame_picture(std::span<const std::uint8_t> pixels, int height, int width,
                                   const Framing& framing) {
  framing.validate();
  const std::size_t count = height < 1 || width < 1 ? 0 : static_cast<std::size_t>(height) * width;
  if (count == 0 || (pixels.size() != count && pixels.size() != 3 * count)) {
    throw Error(
        fmt::format("{} values are not a grey or RGB picture of {}x{}", pixels.size(), height, width));
  }
  // OpenCV has no view of constant data. Nothing writes to this one.
  const cv::Mat picture(height, width, pixels.size() == count ? CV_8UC1 : CV_8UC3,
                        const_cast<std::uint8_t*>(pixels.data()));
  try {
    const cv::Mat image = pictures::frame(picture, framing);
    if (image.empty()) return std::nullopt;
    return Split{.height = image.rows,
                 .width = image.cols,
                 .pixels = std::vector<std::uint8_t>(image.begin<uchar>(), image.end<uchar>()),
                 .labels = {0}};
  } catch (const cv::Exception& error) {
    throw Error(fmt::format("the picture could not be processed: {}", error.err));
  }
}

std::optional<Split> frame_picture(const std::filesystem::path& file, const Framing& framing) {
  const Picture picture =
      read_picture(file, framing.kind == Framing::Kind::strokes ? Colour::rgb : Colour::grey);
  return naming(file.string(),
                [&] { return frame_picture(picture.pixels, picture.height, picture.width, framing); });
}

}  // namespace perceptile
