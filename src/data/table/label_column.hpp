// Finding a table's labels, and reading them.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "data/labels.hpp"
#include "data/reading.hpp"
#include "data/table/table.hpp"

namespace perceptile {

/// Which of `columns` holds the labels, if any does. Where that is in doubt, throws an Error that names
/// --label-column.
std::optional<std::size_t> find_label_column(const Table& table, std::span<const std::size_t> columns,
                                             const Reading& reading);

/// Those from row `first` on. Throws an Error if a label is missing, is a fraction or seems mistyped.
Labels column_labels(const Table& table, std::size_t column, const Reading& reading, std::size_t first = 0);

}  // namespace perceptile
