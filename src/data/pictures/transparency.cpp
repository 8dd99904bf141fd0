// The colour stored under a transparent pixel means nothing: a web canvas is black throughout, and only its
// alpha holds the drawing.
#include "data/pictures/transparency.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

namespace perceptile {
namespace {

/// What can be seen of a picture, each pixel weighted by its alpha.
struct VisiblePart {
  std::array<double, 256> weight_of_level{};
  std::array<const std::uint8_t*, 256> example_of_level{};
  double weight = 0;
  double box_weight = 0;  ///< if it filled its bounding box
};

VisiblePart visible_part(const Picture& picture) {
  VisiblePart part;
  int top = picture.height, bottom = 0, left = picture.width, right = 0, most_alpha = 0;
  const std::uint8_t* pixel = picture.pixels.data();
  for (int y = 0; y < picture.height; ++y) {
    for (int x = 0; x < picture.width; ++x, pixel += picture.channels) {
      const int alpha = pixel[picture.channels - 1];
      if (alpha == 0) continue;
      const int level = picture.channels == 2 ? pixel[0] : luminance(pixel);
      part.weight_of_level[level] += alpha;
      part.example_of_level[level] = pixel;
      part.weight += alpha;
      most_alpha = std::max(most_alpha, alpha);
      top = std::min(top, y);
      bottom = y + 1;
      left = std::min(left, x);
      right = std::max(right, x + 1);
    }
  }
  part.box_weight = static_cast<double>(most_alpha) * (bottom - top) * (right - left);
  return part;
}

std::array<std::uint8_t, 3> background_for(const Picture& picture) {
  const VisiblePart part = visible_part(picture);
  int median = 0;
  for (double below = part.weight_of_level[0]; below < part.weight / 2;)
    below += part.weight_of_level[++median];
  double marks = 0;
  for (int level = 0; level < 256; ++level) {
    if (std::abs(level - median) > 48) marks += part.weight_of_level[level];
  }

  std::array<std::uint8_t, 3> background{};
  // A solid shape with marks on it is a piece of paper that was cut out or turned, and it is extended.
  if (part.weight >= part.box_weight / 2 && marks > part.weight / 1000) {
    std::copy_n(part.example_of_level[median], picture.channels - 1, background.begin());
  } else if (median < 128) {
    background.fill(255);
  }
  return background;
}

}  // namespace

Picture opaque(Picture picture) {
  if (picture.channels % 2 != 0) return picture;
  const std::array<std::uint8_t, 3> background = background_for(picture);
  const int colours = picture.channels - 1;
  std::size_t written = 0;
  for (std::size_t pixel = 0; pixel < picture.pixels.size(); pixel += picture.channels) {
    const int alpha = picture.pixels[pixel + colours];
    for (int c = 0; c < colours; ++c) {
      picture.pixels[written++] =
          (picture.pixels[pixel + c] * alpha + background[c] * (255 - alpha) + 127) / 255;
    }
  }
  picture.pixels.resize(written);
  picture.channels = colours;
  return picture;
}

}  // namespace perceptile
