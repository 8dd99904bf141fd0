// A sheet with a row for each of the first images: as it is, and then as successive epochs see it.
#include "cpu/deform.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "commands.hpp"
#include "numbers.hpp"
#include "perceptile/io.hpp"
#include "train/device_split.hpp"

namespace perceptile::app {
namespace {

constexpr int most_rows = 12;
constexpr int columns = 16;

/// Cells of dark ink on white, with grey lines around them.
class Sheet {
 public:
  Sheet(int rows, const InputMapping& cell)
      : cell_(cell),
        height_(rows * (cell.height + 1) + 1),
        width_(columns * (cell.width + 1) + 1),
        pixels_(static_cast<std::size_t>(height_) * width_, line_grey) {}

  /// `intensities` is [rows, cell height, cell width].
  void draw_column(int column, std::span<const float> intensities) {
    const std::size_t left = static_cast<std::size_t>(column) * (cell_.width + 1) + 1;
    for (std::size_t i = 0; i < intensities.size(); ++i) {
      const std::size_t line = i / cell_.width;
      const std::size_t y = line + line / cell_.height + 1;
      const float paper = 1 - std::clamp(intensities[i], 0.0F, 1.0F);
      pixels_[y * width_ + left + i % cell_.width] = static_cast<std::uint8_t>(std::lround(255 * paper));
    }
  }

  void save(const std::string& file) const { save_png(file, pixels_, height_, width_); }

 private:
  static constexpr std::uint8_t line_grey = 192;

  InputMapping cell_;
  int height_;
  int width_;
  std::vector<std::uint8_t> pixels_;
};

}  // namespace

DeformResult deform(const DeformFlags& flags) {
  Recipe recipe = load_recipe(flags.recipe);
  if (flags.seed) recipe.seed = parse_number<std::uint64_t>("--seed", *flags.seed);
  recipe.shuffle = false;  // so that a row shows the same image in every epoch
  recipe.input.scale = 1;
  recipe.input.offset = 0;
  Recipe plain = recipe;
  plain.deformation.enabled = false;

  const Dataset data = load_data(flags.data);
  const int rows = static_cast<int>(std::min<std::size_t>(most_rows, data.train.count()));
  Sheet sheet(rows, recipe.input);
  std::vector<float> images(static_cast<std::size_t>(rows) * recipe.input.height * recipe.input.width);
  for (int column = 0; column < columns; ++column) {
    const cpu::Epoch epoch{.split = &data.train,
                           .recipe = column == 0 ? &plain : &recipe,
                           .number = std::max(column - 1, 0),
                           .digits = are_digits(data.class_names)};
    cpu::deform(epoch, 0, images);
    sheet.draw_column(column, images);
  }
  sheet.save(flags.out);
  return {.file = flags.out, .rows = rows, .columns = columns};
}

}  // namespace perceptile::app
