// The columns that only tell a table's rows apart.
#pragma once

#include <cstddef>
#include <string_view>

#include "data/labels.hpp"
#include "data/reading.hpp"
#include "data/table/table.hpp"

namespace perceptile {

/// Whether a header is what pandas and R write above their own row numbers.
bool is_index_name(std::string_view name);

/// Whether a column goes up by 1 from row to row.
bool counts_rows(const Table& table, std::size_t column);
/// Whether it holds text or whole numbers, none of them twice.
bool could_be_ids(const Table& table, std::size_t column);
/// Whether it is neither a feature nor the labels. A net would learn a sorted file's labels from its ids.
bool holds_ids(const Table& table, std::size_t column, const Reading& reading);

RowIds read_ids(const Table& table, std::size_t column);

}  // namespace perceptile
