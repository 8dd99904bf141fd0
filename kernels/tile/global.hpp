#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#include "reference/portable.hpp"

namespace perceptile::tile {

/// A view of a row-major matrix in device memory.
template <typename T>
struct Global {
  T* data = nullptr;
  int rows = 0;
  int cols = 0;
  std::int64_t pitch = 0;  ///< elements from one row to the next

  [[nodiscard]] PERCEPTILE_PORTABLE T* at(int row, int col) const { return data + row * pitch + col; }

  [[nodiscard]] PERCEPTILE_PORTABLE Global slice(int first_row, int count) const {
    return {at(first_row, 0), count, cols, pitch};
  }
  [[nodiscard]] PERCEPTILE_PORTABLE Global with_cols(int count) const { return {data, rows, count, pitch}; }

  /// Whether every row starts on a multiple of `bytes`.
  [[nodiscard]] PERCEPTILE_PORTABLE bool aligned(unsigned bytes) const {
    return (reinterpret_cast<std::uintptr_t>(data) | pitch * sizeof(T)) % bytes == 0;
  }

  template <std::same_as<const T> Constant>
  PERCEPTILE_PORTABLE operator Global<Constant>() const {
    return {data, rows, cols, pitch};
  }
};

/// Which index of a product's operand runs along a stored row: the one that is summed over, or the other.
enum class Major : std::uint8_t { depth, extent };

/// The matrix kernels walk the summed index in steps of this many elements: 128 bytes, one swizzled row.
constexpr int step_depth = 64;

}  // namespace perceptile::tile
