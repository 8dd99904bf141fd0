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
  bool lower = false;  ///< the tiles that lie wholly above the diagonal are left out
};

struct Place {
  int product;
  int row;
  int col;
};

/// How a product's result is cut.
struct Tiling {
  int rows = 0;
  int cols = 0;

  [[nodiscard]] int count(Shape shape) const {
    if (!shape.lower) return ceil_div(shape.rows, rows) * ceil_div(shape.cols, cols);
    int tiles = 0;
    for (int row = 0; row < shape.rows; row += rows)
      tiles += ceil_div(std::min(shape.cols, row + rows), cols);
    return tiles;
  }
};

/// A block's first load waits for its place, so the host does the divisions that it can.
template <int Capacity>
struct Schedule {
  /// Tiles are numbered down bands this tall, so that those in work together share their operands in L2.
  static constexpr int band_rows = 2048;

  struct Entry {
    Shape shape;
    int per_band;   ///< tiles
    int last_band;  ///< the one that may be short
    int down, last_down;
    int across;
  };

  Tiling tiling;
  bool bottom_up =
      false;  ///< number the tiles row by row from the last, for products whose last rows take longest
  int tiles = 0;
  int products = 0;
  int ends[Capacity] = {};  ///< one past the number of each product's last tile
  Entry entries[Capacity] = {};

  void add(Shape shape) {
    const int down = band_rows / tiling.rows;
    const int last_band = (shape.rows - 1) / band_rows;
    ends[products] = tiles += tiling.count(shape);
    entries[products++] = {shape,
                           down * ceil_div(shape.cols, tiling.cols),
                           last_band,
                           down,
                           ceil_div(shape.rows - last_band * band_rows, tiling.rows),
                           ceil_div(shape.cols, tiling.cols)};
  }

  [[nodiscard]] PERCEPTILE_PORTABLE int product_of(int index) const {
    int product = 0;
    for (int i = 0; i + 1 < Capacity; ++i) product += i < products && index >= ends[i] ? 1 : 0;
    return product;
  }

  [[nodiscard]] PERCEPTILE_PORTABLE Place operator[](int index) const {
    const int product = product_of(index);
    const Entry& entry = entries[product];
    if (product > 0) index -= ends[product - 1];
    if (entry.shape.lower) {
      int row = 0;
      int col = index * tiling.cols;
      for (int width = 0;; row += tiling.rows, col -= width) {
        while (width < std::min(entry.shape.cols, row + tiling.rows)) width += tiling.cols;
        if (col < width) return {product, row, col};
      }
    }
    if (bottom_up) {
      const int up = static_cast<int>(static_cast<unsigned>(index) / entry.across);
      return {product, entry.last_band * band_rows + (entry.last_down - 1 - up) * tiling.rows,
              (index - up * entry.across) * tiling.cols};
    }
    const int band = index < entry.per_band ? 0 : index / entry.per_band;
    const unsigned in_band = index - band * entry.per_band;
    const unsigned down = band == entry.last_band ? entry.last_down : entry.down;
    return {product, band * band_rows + static_cast<int>(in_band % down) * tiling.rows,
            static_cast<int>(in_band / down) * tiling.cols};
  }
};

}  // namespace perceptile::tile
