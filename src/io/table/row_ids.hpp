// The columns that only tell a table's rows apart.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "io/labels.hpp"
#include "io/reading.hpp"
#include "io/table/table.hpp"

namespace perceptile {

/// Whether a column goes up by 1 from row to row.
bool counts_rows(const Table& table, std::size_t column);
/// Whether it holds text or whole numbers, none of them twice.
bool could_be_ids(const Table& table, std::size_t column);
/// Whether it holds text or whole numbers, of which at most a tenth come again, as in ids with a few
/// mistakes.
bool looks_like_key(const Table& table, std::size_t column);
/// Whether it is neither a feature nor the labels. A net would learn a sorted file's labels from its ids.
bool holds_ids(const Table& table, std::size_t column, const Reading& reading);

/// Whether these are 0, 1, 2 or 1, 2, 3, and so say no more than the order does.
bool only_count(const std::vector<std::string>& ids);

RowIds read_ids(const Table& table, std::size_t column);

}  // namespace perceptile
