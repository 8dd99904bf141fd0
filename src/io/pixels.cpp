#include "io/pixels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "perceptile/error.hpp"

namespace perceptile {
namespace {

constexpr float full_byte = 255;

struct Extremes {
  float low = HUGE_VALF;
  float high = -HUGE_VALF;
  bool finite = true;

  explicit Extremes(std::span<const float> values) {
    for (const float value : values) {
      low = std::min(low, value);
      high = std::max(high, value);
      finite &= std::isfinite(value);
    }
  }

  [[nodiscard]] std::optional<InkLevels> usual() const {
    // Whole numbers turn into subnormal ones when their bytes are swapped, and would pass for blank images.
    if (high > 0 && high < std::numeric_limits<float>::min()) return std::nullopt;
    if (low >= 0 && high <= full_byte) return InkLevels{0, high > 1 ? full_byte : 1};
    // A background well above -1 is another scale's, such as -0.5 to 0.5.
    if (low >= -1 && low <= -0.9F && high <= 1) return InkLevels{-1, 1};
    return std::nullopt;
  }
};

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

std::optional<InkLevels> usual_levels(std::span<const float> values) { return Extremes(values).usual(); }

Split::Pixels to_pixels(std::vector<float> values, std::optional<InkLevels> levels) {
  const Extremes found(values);
  if (!found.finite) throw Error("some of its pixels are not finite: remove them, or check their byte order");
  const std::string range = fmt::format("its pixels run from {:g} to {:g}", found.low, found.high);
  if (!levels) levels = found.usual();
  if (!levels) {
    throw Error(range +
                ", not from 0 to 255, 0 to 1 or -1 to 1: give their scale with --range BACKGROUND:INK, "
                "or check their byte order");
  }
  const auto [background, ink] = *levels;
  if (!std::isnormal(full_byte / (ink - background)))
    throw Error("--range needs two different, finite levels");
  if (found.low < std::min(background, ink) || found.high > std::max(background, ink)) {
    throw Error(fmt::format("{}, beyond --range {:g}:{:g}", range, background, ink));
  }
  if (auto bytes = as_byte_levels(values, *levels)) return std::move(*bytes);
  for (float& value : values) value = std::abs((value - background) / (ink - background));  // never -0
  return values;
}

Split::Pixels to_pixels(std::vector<std::uint8_t> values, std::optional<InkLevels> levels) {
  if (levels) return to_pixels(std::vector<float>(values.begin(), values.end()), levels);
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
