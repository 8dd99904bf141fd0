#include "data/pixels.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <sstream>
#include <utility>

#include "perceptile/error.hpp"

namespace perceptile {
namespace {

constexpr float full_byte = 255;

[[noreturn]] void refuse_range(float low, float high) {
  std::ostringstream text;
  text << "its pixels run from " << low << " to " << high
       << ", not within 0 to 255, 0 to 1 or -1 to 1: rescale them, or check their byte order";
  throw Error(text.str());
}

/// Allows for the rounding of byte / 255 to a float.
bool is_byte_level(float intensity) {
  return std::abs(intensity * full_byte - std::rint(intensity * full_byte)) <= 1e-4F;
}

}  // namespace

Split::Pixels to_pixels(std::vector<float> values) {
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
    throw Error("some of its pixels are not finite: remove them, or check their byte order");
  }
  if (values.empty()) return values;
  const auto [low, high] = std::ranges::minmax(values);
  // Whole numbers turn into subnormal ones when their bytes are swapped, and would pass for blank images.
  const bool subnormal = high > 0 && high < std::numeric_limits<float>::min();
  if (low < -1 || high > (low < 0 ? 1 : full_byte) || subnormal) refuse_range(low, high);

  const float background = low < 0 ? -1 : 0;
  const float ink = high > 1 ? full_byte : 1;
  for (float& value : values) value = (value - background) / (ink - background);
  if (!std::ranges::all_of(values, is_byte_level)) return values;

  std::vector<std::uint8_t> bytes(values.size());
  std::ranges::transform(values, bytes.begin(),
                         [](float value) { return static_cast<std::uint8_t>(std::rint(value * full_byte)); });
  return bytes;
}

Split::Pixels to_pixels(std::vector<std::uint8_t> values) {
  if (std::ranges::all_of(values, [](std::uint8_t value) { return value <= 1; })) {
    std::ranges::replace(values, 1, std::uint8_t{255});
  }
  return values;
}

void transpose_images(Split& split) {
  const std::size_t height = split.height;
  const std::size_t width = split.width;
  std::visit(
      [&](auto& pixels) {
        for (auto image = pixels.begin(); image != pixels.end(); image += height * width) {
          const std::vector stored(image, image + height * width);
          for (std::size_t y = 0; y < height; ++y) {
            for (std::size_t x = 0; x < width; ++x) image[x * height + y] = stored[y * width + x];
          }
        }
      },
      split.pixels);
  std::swap(split.height, split.width);
}

}  // namespace perceptile
