// The colour stored under a transparent pixel means nothing: a web canvas is black throughout, and only its
// alpha holds the drawing.
#include "io/pictures/transparency.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

namespace perceptile {
namespace {

/// The grey levels of some pixels, each weighted by its alpha.
struct Shades {
  std::array<double, 256> weight_of_level{};
  double weight = 0;
  double sum = 0;

  void add(int level, int alpha) {
    weight_of_level[level] += alpha;
    weight += alpha;
    sum += level * alpha;
  }

  [[nodiscard]] int level_at(double share) const {
    int level = 0;
    for (double below = weight_of_level[0]; below < weight * share;) below += weight_of_level[++level];
    return level;
  }
};

/// What can be seen of a picture.
struct VisiblePart {
  Shades all;
  Shades edge;  ///< the pixels that are mostly opaque, and next to a clear one
  std::array<const std::uint8_t*, 256> example_of_level{};
  double box_weight = 0;  ///< if it filled its bounding box
};

bool touches_clear(const Picture& picture, int y, int x) {
  const auto is_clear = [&](int row, int column) {
    if (row < 0 || row >= picture.height || column < 0 || column >= picture.width) return false;
    return picture
               .pixels[(static_cast<std::size_t>(row) * picture.width + column + 1) * picture.channels - 1] ==
           0;
  };
  return is_clear(y - 1, x) || is_clear(y + 1, x) || is_clear(y, x - 1) || is_clear(y, x + 1);
}

VisiblePart visible_part(const Picture& picture) {
  VisiblePart part;
  int top = picture.height, bottom = 0, left = picture.width, right = 0, max_alpha = 0;
  const std::uint8_t* pixel = picture.pixels.data();
  for (int y = 0; y < picture.height; ++y) {
    for (int x = 0; x < picture.width; ++x, pixel += picture.channels) {
      const int alpha = pixel[picture.channels - 1];
      if (alpha == 0) continue;
      const int level = picture.channels == 2 ? pixel[0] : luminance(pixel);
      part.all.add(level, alpha);
      if (alpha >= 128 && touches_clear(picture, y, x)) part.edge.add(level, alpha);
      part.example_of_level[level] = pixel;
      max_alpha = std::max(max_alpha, alpha);
      top = std::min(top, y);
      bottom = y + 1;
      left = std::min(left, x);
      right = std::max(right, x + 1);
    }
  }
  part.box_weight = static_cast<double>(max_alpha) * (bottom - top) * (right - left);
  return part;
}

std::array<std::uint8_t, 3> background_for(const Picture& picture) {
  constexpr int contrast = 48;
  const VisiblePart part = visible_part(picture);
  const Shades& all = part.all;
  const int median = all.level_at(0.5);
  double marks = 0;
  for (int level = 0; level < 256; ++level) {
    if (std::abs(level - median) > contrast) marks += all.weight_of_level[level];
  }
  const auto colour_of = [&](int level) {
    std::array<std::uint8_t, 3> colour{};
    std::copy_n(part.example_of_level[level], picture.channels - 1, colour.begin());
    return colour;
  };

  // Where one colour was made transparent, the ink's soft edge is still there, and fades towards that colour.
  const double fading = part.edge.weight > 0 ? part.edge.sum / part.edge.weight - all.sum / all.weight : 0;
  if (const int pale = part.edge.level_at(0.9); fading > 16 && pale - all.level_at(0.05) > contrast)
    return colour_of(pale);
  // A solid shape with marks on it is a piece of paper that was cut out or turned, and it is extended.
  if (all.weight >= part.box_weight / 2 && marks > all.weight / 1000) return colour_of(median);
  const bool light_ink = median >= 128 || (fading < -16 && all.level_at(0.95) >= 128);
  return light_ink ? std::array<std::uint8_t, 3>{} : std::array<std::uint8_t, 3>{255, 255, 255};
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
