#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <memory>

#include "reference/portable.hpp"

namespace perceptile::cpu {

using Index = std::int64_t;

/// Floats in a cache line, and in the widest register.
constexpr Index line = 16;

/// The indices [begin, end).
struct Interval {
  Index begin = 0;
  Index end = 0;

  [[nodiscard]] Index size() const { return end - begin; }
  [[nodiscard]] Interval below(Index limit) const { return {std::min(begin, limit), std::min(end, limit)}; }
};

/// Part `part` of [0, count) cut into `parts` nearly equal ones at multiples of `grain`. It may be empty.
inline Interval part_of(Index count, int part, int parts, Index grain = 1) {
  const Index grains = ceil_div(count, grain);
  return Interval{grains * part / parts * grain, grains * (part + 1) / parts * grain}.below(count);
}

/// A rectangle of floats that someone else owns, row by row.
struct View {
  float* data = nullptr;
  Index rows = 0;
  Index columns = 0;
  Index pitch = 0;

  [[nodiscard]] float* row(Index index) const { return data + index * pitch; }
  [[nodiscard]] View with_rows(Interval some) const { return {row(some.begin), some.size(), columns, pitch}; }
  [[nodiscard]] View with_columns(Interval some) const {
    return {data + some.begin, rows, some.size(), pitch};
  }
  [[nodiscard]] View corner(Index height, Index width) const { return {data, height, width, pitch}; }
};

/// Starts as zeros. Each row begins a cache line and is padded with zeros to the next.
class Matrix : public View {
 public:
  Matrix() = default;
  /// Throws an Error if the memory cannot be had.
  Matrix(Index row_count, Index column_count);

  /// Room for a layer's inputs. One more column holds 1, so that a bias is a weight like any other.
  static Matrix for_inputs(Index row_count, Index inputs);

 private:
  struct Free {
    void operator()(float* memory) const { std::free(memory); }
  };

  std::unique_ptr<float, Free> memory_;
};

inline void copy(View from, View to) {
  for (Index row = 0; row < from.rows; ++row) std::copy_n(from.row(row), from.columns, to.row(row));
}

}  // namespace perceptile::cpu
