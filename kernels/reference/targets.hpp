// What a net's outputs should be: a label for each row, or a matrix of floats.
#pragma once

#include <cstdint>
#include <vector>

#include "reference/portable.hpp"

namespace perceptile::reference {

struct RowTarget {
  std::int32_t label = 0;
  const float* values = nullptr;  ///< one for each output; if given, the label does not count
};

/// A view, in the memory of whichever device reads it. Under squared error, floats are the wanted outputs.
/// Under cross-entropy they are probabilities, whose sum is 1 in each row. Label smoothing does not change
/// them.
struct Targets {
  const std::int32_t* labels = nullptr;
  const float* values = nullptr;
  std::int64_t pitch = 0;  ///< of `values`

  Targets() = default;
  PERCEPTILE_PORTABLE Targets(const std::int32_t* row_labels) : labels(row_labels) {}
  Targets(const std::vector<std::int32_t>& row_labels) : labels(row_labels.data()) {}
  PERCEPTILE_PORTABLE Targets(const float* matrix, std::int64_t row_pitch)
      : values(matrix), pitch(row_pitch) {}

  [[nodiscard]] PERCEPTILE_PORTABLE bool are_labels() const { return values == nullptr; }
  /// The rows from `first` on.
  [[nodiscard]] PERCEPTILE_PORTABLE Targets from(std::int64_t first) const {
    return are_labels() ? Targets(labels + first) : Targets(values + first * pitch, pitch);
  }
  PERCEPTILE_PORTABLE RowTarget operator[](std::int64_t row) const {
    return are_labels() ? RowTarget{.label = labels[row]} : RowTarget{.values = values + row * pitch};
  }
};

}  // namespace perceptile::reference
