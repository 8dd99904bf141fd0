#include "report/sheet.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "model/samples.hpp"
#include "perceptile/error.hpp"
#include "train/preview.hpp"

namespace perceptile::report {

Sheet::Sheet(int rows, int columns, const InputMapping& cell)
    : rows_(rows), columns_(columns), cell_(cell), line_(rows * columns > 1 ? 1 : 0) {
  constexpr std::uint8_t line_grey = 192;
  pixels_.assign(static_cast<std::size_t>(height()) * width(), line_grey);
}

void Sheet::draw(int row, int column, std::span<const float> intensities) {
  const std::size_t top = row * (cell_.height + line_) + line_;
  const std::size_t left = column * (cell_.width + line_) + line_;
  for (std::size_t i = 0; i < intensities.size(); ++i) {
    const float paper = 1 - std::clamp(intensities[i], 0.0F, 1.0F);
    pixels_[(top + i / cell_.width) * width() + left + i % cell_.width] =
        static_cast<std::uint8_t>(std::lround(255 * paper));
  }
}

std::vector<float> intensities_for(const Model& model, const Split& images) {
  const InputMapping& input = model.input();
  std::vector<float> values = model.inputs_for(images);
  for (float& value : values) value = input.scale == 0 ? 0 : (value - input.offset) / input.scale;
  return values;
}

Sheet deformation_sheet(Recipe recipe, const Dataset& data, int max_rows, int columns) {
  if (data.train.is_table())
    throw Error(fmt::format("{} is a table of plain features, which are not deformed", data.name));
  recipe.shuffle = false;  // so that a row shows the same image in every epoch
  recipe.input.scale = 1;
  recipe.input.offset = 0;
  Recipe plain = recipe;
  plain.deformation.enabled = false;

  Split first = subset(data.train, 0, max_rows);
  first.labels.resize(first.count());  // a regression has none, and the deformation reads them
  Sheet sheet(static_cast<int>(first.count()), columns, recipe.input);
  const std::size_t area = static_cast<std::size_t>(recipe.input.height) * recipe.input.width;
  for (int column = 0; column < columns; ++column) {
    const std::vector<float> images =
        epoch_inputs(column == 0 ? plain : recipe, first, data.class_names, std::max(column - 1, 0));
    for (int row = 0; row < sheet.rows(); ++row)
      sheet.draw(row, column, std::span(images).subspan(row * area, area));
  }
  return sheet;
}

Sheet weight_sheet(const Model& model, int max_rows, int max_columns) {
  const int units = model.network().outputs(0);
  const std::size_t area = model.network().inputs();
  const auto weights_of = [&](int unit) { return model.parameters().subspan(unit * area, area); };
  std::vector<float> norms(units);
  for (int unit = 0; unit < units; ++unit) {
    const std::span<const float> weights = weights_of(unit);
    norms[unit] = std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0F);
  }
  std::vector<int> order(units);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](int unit) { return norms[unit]; });

  const int columns = std::min(units, max_columns);
  Sheet sheet(std::min(max_rows, (units + columns - 1) / columns), columns, model.input());
  for (int i = 0; i < std::min(units, sheet.rows() * columns); ++i) {
    const std::span<const float> weights = weights_of(order[i]);
    const auto [low, high] = std::ranges::minmax(weights);
    const float reach = std::max({-low, high, 1e-30F});
    std::vector<float> shades(area);
    std::ranges::transform(weights, shades.begin(), [&](float weight) { return (1 + weight / reach) / 2; });
    sheet.draw(i / columns, i % columns, shades);
  }
  return sheet;
}

}  // namespace perceptile::report
