// Pictures made of a net's input grids.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "perceptile/dataset.hpp"
#include "perceptile/model.hpp"
#include "perceptile/recipe.hpp"

namespace perceptile::report {

/// Cells of dark ink on white. If there are several, grey lines run around them.
class Sheet {
 public:
  Sheet(int rows, int columns, const InputMapping& cell);

  /// `intensities` is [cell height, cell width], from 0 (white) to 1.
  void draw(int row, int column, std::span<const float> intensities);

  [[nodiscard]] int rows() const { return rows_; }
  [[nodiscard]] int columns() const { return columns_; }
  [[nodiscard]] int height() const { return rows_ * (cell_.height + line_) + line_; }
  [[nodiscard]] int width() const { return columns_ * (cell_.width + line_) + line_; }
  [[nodiscard]] std::span<const std::uint8_t> pixels() const { return pixels_; }

 private:
  int rows_;
  int columns_;
  InputMapping cell_;
  int line_;
  std::vector<std::uint8_t> pixels_;
};

/// The images on the model's grid, [count, height, width], with its scale and offset taken off again.
std::vector<float> intensities_for(const Model& model, const Split& images);

/// A row for each of the first training images: as it is, and then as successive epochs see it. The
/// recipe's holdout must already be gone from `data`.
Sheet deformation_sheet(Recipe recipe, const Dataset& data, int max_rows, int columns);

/// The first layer's units with the largest weights. Each is scaled by itself, with zero as middle grey.
Sheet weight_sheet(const Model& model, int max_rows, int max_columns);

}  // namespace perceptile::report
