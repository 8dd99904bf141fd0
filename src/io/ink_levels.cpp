#include "io/ink_levels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "model/pixels.hpp"
#include "perceptile/error.hpp"

namespace perceptile {

Split::Pixels pixels_at_levels(std::vector<float> values, std::optional<InkLevels> levels) {
  const PixelRange range(values);
  range.require_finite();
  if (!levels) levels = range.usual_levels();
  if (!levels) {
    throw Error(
        fmt::format("{}, not from 0 to 255, 0 to 1 or -1 to 1: give their scale with --range "
                    "BACKGROUND:INK, or check their byte order",
                    range.text()));
  }
  const auto [background, ink] = *levels;
  if (!std::isnormal(255 / (ink - background))) throw Error("--range needs two different, finite levels");
  if (range.low < std::min(background, ink) || range.high > std::max(background, ink))
    throw Error(fmt::format("{}, beyond --range {:g}:{:g}", range.text(), background, ink));
  return to_pixels(std::move(values), *levels);
}

Split::Pixels pixels_at_levels(std::vector<std::uint8_t> values, std::optional<InkLevels> levels) {
  if (levels) return pixels_at_levels(std::vector<float>(values.begin(), values.end()), levels);
  return to_pixels(std::move(values));
}

}  // namespace perceptile
