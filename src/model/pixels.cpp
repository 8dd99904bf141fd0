#include "model/pixels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "perceptile/error.hpp"

namespace perceptile {
namespace {

constexpr float full_byte = 255;

/// Nothing unless every value is a byte's level, to the four decimals that a text file may have kept.
std::optional<std::vector<std::uint8_t>> as_byte_levels(std::span<const float> values, InkLevels levels) {
  const float scale = full_byte / (levels.ink - levels.background);
  std::vector<std::uint8_t> bytes(values.size());
  std::uint8_t* byte = bytes.data();
  unsigned between = 0;  // with no early exit the loop vectorises
  for (const float value : values) {
    const float level = (value - levels.background) * scale;
    const int nearest = static_cast<int>(level + 0.5F);  // NOLINT(bugprone-incorrect-roundings): not negative
    between |= std::abs(level - static_cast<float>(nearest)) <= 0.015F ? 0U : 1U;
    *byte++ = static_cast<std::uint8_t>(nearest);
  }
  if (between != 0) return std::nullopt;
  return bytes;
}

}  // namespace

PixelRange::PixelRange(std::span<const float> values) {
  for (const float value : values) {
    low = std::min(low, value);
    high = std::max(high, value);
    finite &= std::isfinite(value);
  }
}

std::optional<InkLevels> PixelRange::usual_levels() const {
  // Whole numbers turn into subnormal ones when their bytes are swapped, and would pass for blank images.
  if (high > 0 && high < std::numeric_limits<float>::min()) return std::nullopt;
  if (low >= 0 && high <= full_byte) return InkLevels{0, high > 1 ? full_byte : 1};
  // A background well above -1 is another scale's, such as -0.5 to 0.5.
  if (low >= -1 && low <= -0.9F && high <= 1) return InkLevels{-1, 1};
  return std::nullopt;
}

void PixelRange::require_finite() const {
  if (!finite) throw Error("some of its pixels are not finite: remove them, or check their byte order");
}

std::string PixelRange::text() const { return fmt::format("its pixels run from {:g} to {:g}", low, high); }

Split::Pixels to_pixels(std::vector<float> values, InkLevels levels) {
  if (auto bytes = as_byte_levels(values, levels)) return std::move(*bytes);
  const auto [background, ink] = levels;
  for (float& value : values) value = std::abs((value - background) / (ink - background));  // never -0
  return values;
}

Split::Pixels to_pixels(std::vector<float> values) {
  const PixelRange range(values);
  range.require_finite();
  if (const std::optional<InkLevels> levels = range.usual_levels())
    return to_pixels(std::move(values), *levels);
  throw Error(fmt::format("{}, not from 0 to 255, 0 to 1 or -1 to 1: rescale them, or check their byte order",
                          range.text()));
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
