// The caller's matrices in the host's memory, whatever their elements.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "reference/step.hpp"

namespace perceptile {

struct Cell {
  std::int64_t row;
  std::int64_t column;
  double value;
};

/// The first value that the transfer's check does not accept.
std::optional<Cell> first_rejected(const reference::Transfer& transfer);

/// Throws an Error that says where that value is, and what is wrong with it.
void require_accepted(const reference::Transfer& transfer);

/// Copies without checking.
void convert_on_host(const reference::Transfer& transfer);

/// Calls `work(first, count)` on chunks that cover the rows and are all equally long, so the last may overlap
/// the one before. A kernel that is chosen by the count then gives a row the same bits wherever it stands.
template <typename Work>
void for_even_chunks(std::int64_t rows, std::int64_t max_rows, Work work) {
  if (rows == 0) return;
  const std::int64_t count = ceil_div(rows, ceil_div(rows, std::max<std::int64_t>(max_rows, 1)));
  for (std::int64_t first = 0; first < rows; first += count) work(std::min(first, rows - count), count);
}

}  // namespace perceptile
