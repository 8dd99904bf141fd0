// Finding a table's labels, and reading them.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "io/labels.hpp"
#include "io/reading.hpp"
#include "io/table/table.hpp"

namespace perceptile {

/// The one of `columns` with that name, in any letter case if none has it exactly.
std::optional<std::size_t> column_named(const Table& table, std::span<const std::size_t> columns,
                                        const std::string& name);
/// `place` is "first", "last", or a number that counts from 1.
std::optional<std::size_t> column_at(std::span<const std::size_t> columns, const std::string& place);

/// Whether a cell is empty, or is what a program writes for a missing value.
bool is_missing(const std::string& cell);

bool holds_only_classes(const Table& table, std::size_t column, const Model& model);

/// Whether the model or the training split takes its features by name, and has none named as this column.
bool is_spare_column(const Table& table, std::size_t column, const Reading& reading);

/// Which of `columns` holds the labels, if any does. Where that is in doubt, throws an Error that names
/// --label-column.
std::optional<std::size_t> find_label_column(const Table& table, std::span<const std::size_t> columns,
                                             const Reading& reading);

/// Those from row `first` on. Throws an Error if a label is missing, is a fraction or seems mistyped.
Labels column_labels(const Table& table, std::size_t column, const Reading& reading, std::size_t first = 0);

}  // namespace perceptile
