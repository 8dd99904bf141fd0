// Numbers the tiles of one or several products, so that a persistent grid can stride over them.
#pragma once

#include <algorithm>

#include "reference/portable.hpp"

namespace perceptile::tile {

/// A product of `rows` by `cols` sums, each over `depth` terms.
struct Shape {
  int rows = 0;
  int cols = 0;
  int depth = 0;
};

struct Place {
  int product;
  int row;
  int col;
};

/// How a product's result is cut.
struct Tiling {
  /// Tiles are numbered down bands this tall, so that those in work together share their operands in L2.
  static constexpr int band_rows = 2048;

  int rows = 0;
  int cols = 0;
  bool lower = false;  ///< leave out the tiles that lie wholly above the diagonal

  [[nodiscard]] PERCEPTILE_PORTABLE int across(Shape shape, int row) const {
    return ceil_div(lower ? std::min(shape.cols, row + rows) : shape.cols, cols);
  }

  [[nodiscard]] int count(Shape shape) const {
    if (!lower) return ceil_div(shape.rows, rows) * across(shape, 0);
    int tiles = 0;
    for (int row = 0; row < shape.rows; row += rows) tiles += across(shape, row);
    return tiles;
  }

  [[nodiscard]] PERCEPTILE_PORTABLE Place place(int product, Shape shape, int index) const {
    if (lower) {
      int row = 0;
      for (; index >= across(shape, row); row += rows) index -= across(shape, row);
      return {product, row, index * cols};
    }
    const int per_band = band_rows / rows * across(shape, 0);
    const int top = index / per_band * band_rows;
    const int down = ceil_div(std::min(shape.rows - top, int{band_rows}), rows);
    return {product, top + index % per_band % down * rows, index % per_band / down * cols};
  }
};

template <int Capacity>
struct Schedule {
  Tiling tiling;
  int tiles = 0;
  int products = 0;
  Shape shapes[Capacity] = {};
  int firsts[Capacity] = {};

  void add(Shape shape) {
    shapes[products] = shape;
    firsts[products++] = tiles;
    tiles += tiling.count(shape);
  }

  [[nodiscard]] PERCEPTILE_PORTABLE Place operator[](int index) const {
    int product = 0;
    if constexpr (Capacity > 1) {
      while (product + 1 < products && index >= firsts[product + 1]) ++product;
    }
    return tiling.place(product, shapes[product], index - firsts[product]);
  }
};

}  // namespace perceptile::tile
