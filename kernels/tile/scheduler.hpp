// Numbers the tiles of one or several products, so that a persistent grid can stride over them.
#pragma once

#include <algorithm>
#include <cstdint>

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

/// A positive number with its reciprocal, so that dividing by it takes five instructions and not twenty-five.
class Divisor {
 public:
  Divisor() = default;
  explicit Divisor(int value) : value_(value), reciprocal_(UINT32_MAX / value) {}

  struct Result {
    int quotient;
    int remainder;
  };

  /// Of a number that is not negative. The reciprocal is rounded down, which leaves the quotient at most 1
  /// short.
  [[nodiscard]] PERCEPTILE_PORTABLE Result divide(int number) const {
    const auto quotient = static_cast<int>(std::uint64_t{reciprocal_} * static_cast<unsigned>(number) >> 32U);
    const int remainder = number - quotient * value_;
    return remainder < value_ ? Result{quotient, remainder} : Result{quotient + 1, remainder - value_};
  }

 private:
  int value_;
  std::uint32_t reciprocal_;
};

/// A block's first load waits for its place, so the host does the divisions that it can.
template <int Capacity>
struct Schedule {
  /// Tiles are numbered down bands this tall, so that those in work together share their operands in L2.
  static constexpr int band_rows = 2048;

  struct Entry {
    Shape shape;
    Divisor per_band;  ///< tiles
    int last_band;     ///< the one that may be short
    Divisor down, last_down;
    Divisor across;
    int last_row;  ///< where the last tile starts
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
    const int across = ceil_div(shape.cols, tiling.cols);
    entries[products++] = {.shape = shape,
                           .per_band = Divisor(down * across),
                           .last_band = last_band,
                           .down = Divisor(down),
                           .last_down = Divisor(ceil_div(shape.rows - last_band * band_rows, tiling.rows)),
                           .across = Divisor(across),
                           .last_row = (shape.rows - 1) / tiling.rows * tiling.rows};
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
      const auto [up, across] = entry.across.divide(index);
      return {product, entry.last_row - up * tiling.rows, across * tiling.cols};
    }
    const auto [band, in_band] = entry.per_band.divide(index);
    const auto [across, down] = (band == entry.last_band ? entry.last_down : entry.down).divide(in_band);
    return {product, band * band_rows + down * tiling.rows, across * tiling.cols};
  }
};

}  // namespace perceptile::tile
