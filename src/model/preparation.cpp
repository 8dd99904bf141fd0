#include "model/preparation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <type_traits>

#include "perceptile/error.hpp"
#include "reference/image.hpp"

namespace perceptile {
namespace {

template <typename Pixel>
void for_each_ink(const reference::Image<Pixel>& image, auto visit) {
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      if (const double ink = image.at(y, x); ink > 0) visit(y, x, ink);
    }
  }
}

/// The line that fits the ink's columns best, as a function of the row. It passes the centre of mass.
struct Slant {
  double row = 0;
  double slope = 0;

  [[nodiscard]] double at(double y) const { return slope * (y - row); }
};

Slant slant_of(const auto& image) {
  double mass = 0, sum_y = 0, sum_x = 0, sum_yy = 0, sum_xy = 0;
  for_each_ink(image, [&](double y, double x, double ink) {
    mass += ink;
    sum_y += ink * y;
    sum_x += ink * x;
    sum_yy += ink * y * y;
    sum_xy += ink * x * y;
  });
  if (mass == 0) return {};
  const double row = sum_y / mass;
  const double variance = sum_yy / mass - row * row;
  if (variance < 1e-6) return {};  // all the ink is in one row
  // A dash would be sheared without bound.
  return {row, std::clamp((sum_xy - row * sum_x) / mass / variance, -1.0, 1.0)};
}

/// Columns of the upright image, from edge to edge.
struct InkSpan {
  double middle = 0;
  double width = 0;
};

/// The columns that have at least a quarter of the strongest ink. For a blank image, all columns.
InkSpan inked_columns(const auto& image, const Slant& slant) {
  double strongest = 0;
  for_each_ink(image, [&](int /*y*/, int /*x*/, double ink) { strongest = std::max(strongest, ink); });
  if (strongest == 0) return {(image.width - 1) / 2.0, static_cast<double>(image.width)};
  double left = std::numeric_limits<double>::infinity();
  double right = -left;
  for_each_ink(image, [&](int y, int x, double ink) {
    if (4 * ink < strongest) return;
    left = std::min(left, x - slant.at(y));
    right = std::max(right, x - slant.at(y));
  });
  return {(left + right) / 2, right - left + 1};
}

/// All steps are joined in one look-up, so that the image is blurred only once. `grid` starts as background.
template <typename Pixel>
void prepare_image(const reference::Image<Pixel>& image, const InputMapping& input, Pixel* grid) {
  const int rows = input.height - input.padding;
  const int columns = input.width - input.padding;
  const Slant slant = input.deskew ? slant_of(image) : Slant{};
  double middle = (image.width - 1) / 2.0;
  double step = static_cast<double>(image.width) / columns;
  if (input.ink_width > 0) {
    const InkSpan ink = inked_columns(image, slant);
    middle = ink.middle;
    step = ink.width / input.ink_width;
  }
  for (int y = 0; y < rows; ++y) {
    const double from_y = (y + 0.5) * image.height / rows - 0.5;
    const double first_x = middle - step * (columns - 1) / 2 + slant.at(from_y);
    Pixel* line = grid + static_cast<std::size_t>(y + input.padding / 2) * input.width + input.padding / 2;
    for (int x = 0; x < columns; ++x) {
      const reference::Point from{static_cast<float>(from_y), static_cast<float>(first_x + step * x)};
      const float ink = reference::interpolate(input.interpolation, image, from);
      line[x] = static_cast<Pixel>(std::is_same_v<Pixel, float> ? ink : std::rint(255 * ink));
    }
  }
}

}  // namespace

void check_preparation(const InputMapping& input) {
  const auto at_most = [](const char* key, int value, int most) {
    if (value < 0 || value > most)
      throw Error(fmt::format("'{}' must be from 0 to {}, not {}", key, most, value));
  };
  at_most("input.padding", input.padding, std::min(input.height, input.width) - 1);
  at_most("input.ink_width", input.ink_width, input.width - input.padding);
}

Split prepared(const Split& images, const InputMapping& input) {
  const std::size_t area = static_cast<std::size_t>(images.height) * images.width;
  const std::size_t grid_area = static_cast<std::size_t>(input.height) * input.width;
  const auto prepare_all = [&]<typename Pixel>(const std::vector<Pixel>& pixels) -> Split::Pixels {
    std::vector<Pixel> grids(pixels.size() / area * grid_area);
    for (std::size_t i = 0; i < pixels.size() / area; ++i) {
      prepare_image<Pixel>({&pixels[i * area], images.height, images.width}, input, &grids[i * grid_area]);
    }
    return grids;
  };
  return {.height = input.height,
          .width = input.width,
          .pixels = std::visit(prepare_all, images.pixels),
          .labels = images.labels,
          .targets = images.targets};
}

}  // namespace perceptile
