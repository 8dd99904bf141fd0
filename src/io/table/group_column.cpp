#include "io/table/group_column.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <set>
#include <utility>

#include "io/encoding.hpp"
#include "io/labels.hpp"
#include "io/table/cell.hpp"
#include "io/table/columns.hpp"
#include "io/table/shape.hpp"
#include "perceptile/error.hpp"

namespace perceptile {
namespace {

/// pandas writes 7 as 7.0 once a column has had a gap. But "7.000" may be seven thousand.
bool spells_whole_number(std::string_view name) {
  const std::string_view digits = without_zero_decimals(name);
  return digits.find_first_not_of("-0123456789") == std::string_view::npos &&
         name.size() - digits.size() != std::string_view(".000").size();
}

}  // namespace

std::optional<std::size_t> find_group_column(const Table& table, const Reading& reading) {
  const std::string& wanted = reading.options->group_column;
  if (wanted.empty() || !reading.options->groups.empty()) return std::nullopt;
  const Indices columns = filled_columns(table);
  if (const auto named = column_named(table, columns, wanted)) return named;
  const std::optional<std::size_t> placed = column_at(columns, wanted);
  if (reading.groups_wanted && !placed)
    throw Error(fmt::format("--group-column: it has no column {} that holds anything", excerpt(wanted)));
  if (reading.groups_wanted) return placed;
  // A file to score may lack the groups. Pictures show it by their width, and features are found without
  // them.
  const bool lacks_them = (reading.schema && reading.schema->table) ||
                          is_picture_area(columns.size(), reading) ||
                          (!reading.labels_elsewhere && is_picture_area(columns.size() - 1, reading));
  return lacks_them ? std::nullopt : placed;
}

std::vector<std::string> named_groups(std::vector<std::string> names,
                                      const std::function<std::string(std::size_t)>& place) {
  std::map<std::string, std::string> visible;  // each spelling is converted once
  for (std::size_t at = 0; at < names.size(); ++at) {
    const auto [entry, is_new] = visible.try_emplace(names[at]);
    if (is_new) entry->second = visible_name(names[at]);
    const std::string& name = names[at] = entry->second;
    if (is_new && is_missing(name)) {
      throw Error(fmt::format("{}{}, so its group is missing{}", place(at),
                              name.empty() ? " is empty" : " holds " + excerpt(name),
                              name.empty() ? "" : "; if that is a group, rename it"));
    }
  }
  if (std::ranges::all_of(names, spells_whole_number)) {
    for (std::string& name : names) name.resize(without_zero_decimals(name).size());
  }

  std::set<std::string_view> seen;
  std::vector<std::string> distinct;
  for (const std::string& name : names) {
    if (seen.insert(name).second) distinct.push_back(name);
  }
  if (const std::optional<Lookalikes> alike = find_lookalikes(distinct, 0)) {
    const auto spelt = [&](std::size_t index) {
      return fmt::format("{} in {}", excerpt(distinct[index]),
                         place(std::ranges::find(names, distinct[index]) - names.begin()));
    };
    throw Error(fmt::format("the groups {} and {} {}: spell them alike, or rename one", spelt(alike->first),
                            spelt(alike->second), alike->difference));
  }
  return names;
}

std::vector<std::string> column_groups(const Table& table, std::size_t column) {
  constexpr double first_inexact_double = std::int64_t{1} << 53;
  std::vector<std::string> names;
  names.reserve(table.rows());
  for (std::size_t row = 0; row < table.rows(); ++row) {
    names.push_back(table.spelling(row, column));
    if (table.is_array() && std::abs(table.number(row, column)) >= first_inexact_double)
      throw Error(
          fmt::format("{} has more than 15 digits: save the groups as text", table.place(row, column)));
  }
  return named_groups(std::move(names), [&](std::size_t row) { return table.place(row, column); });
}

}  // namespace perceptile
