// Finding a table's column of groups, and reading it.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "data/reading.hpp"
#include "data/table/table.hpp"

namespace perceptile {

/// The column that `LoadOptions::group_column` names, if it names one. Throws an Error if the table lacks it
/// and the groups are wanted.
std::optional<std::size_t> find_group_column(const Table& table, const Reading& reading);

/// Each row's group as the file spells it, so that "007" is not "7". Throws an Error if one is missing.
std::vector<std::string> column_groups(const Table& table, std::size_t column);

}  // namespace perceptile
