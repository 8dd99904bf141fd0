// Finding a table's labels, and reading them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "data/labels.hpp"
#include "data/reading.hpp"
#include "data/table/table.hpp"

namespace perceptile {

/// Which of `columns` holds the labels, if any does. Where that is in doubt, throws an Error that names
/// --label-column.
std::optional<std::size_t> find_label_column(const Table& table, std::span<const std::size_t> columns,
                                             const Reading& reading);

/// Throws an Error if a label is missing, is a fraction or seems mistyped.
Labels column_labels(const Table& table, std::size_t column, const Reading& reading);

/// The labels in a file of their own, for that many samples.
Labels label_file_labels(const Table& table, std::size_t samples, const Reading& reading);

/// Whether a column counts the rows, from 0 or from 1.
bool numbers_rows(const Table& table, std::size_t column);

/// The place of each row's 1, if all else is 0.
template <typename Number>
std::optional<Labels> one_hot_labels(std::span<const Number> cells, std::size_t columns) {
  if (columns < 2) return std::nullopt;
  Labels labels;
  for (std::size_t first = 0; first < cells.size(); first += columns) {
    const std::span<const Number> row = cells.subspan(first, columns);
    if (std::ranges::count(row, 1) != 1 || std::ranges::count(row, 0) != std::ssize(row) - 1)
      return std::nullopt;
    labels.add(std::to_string(std::ranges::find(row, 1) - row.begin()));
  }
  return labels;
}

}  // namespace perceptile
