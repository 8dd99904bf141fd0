// Finding a table's column of groups, and reading it.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "io/reading.hpp"
#include "io/table/table.hpp"

namespace perceptile {

/// The column that `LoadOptions::group_column` names, if it names one. Throws an Error if the table lacks it
/// and the groups are wanted.
std::optional<std::size_t> find_group_column(const Table& table, const Reading& reading);

/// The groups that `names` spell. They are text, so "007" is not "7", but what is certainly one name gets one
/// spelling. Throws an Error, with the `place` of a name, if it is missing or may be the same as another.
std::vector<std::string> named_groups(std::vector<std::string> names,
                                      const std::function<std::string(std::size_t)>& place);

/// The same for a column.
std::vector<std::string> column_groups(const Table& table, std::size_t column);

}  // namespace perceptile
