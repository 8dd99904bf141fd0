#include "io/table/group_column.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "io/encoding.hpp"
#include "io/labels.hpp"
#include "io/table/label_column.hpp"
#include "io/table/row_ids.hpp"
#include "io/table/shape.hpp"
#include "perceptile/error.hpp"

namespace perceptile {
namespace {

/// Those that "first" and "last" may mean: neither pandas's row numbers nor an empty column.
std::vector<std::size_t> filled_columns(const Table& table) {
  std::vector<std::size_t> columns;
  for (std::size_t column = 0; column < table.columns().size(); ++column) {
    const bool index = column == 0 && table.has_header() && is_index_name(table.columns()[0].name);
    if (!index && table.columns()[column].blanks < table.rows()) columns.push_back(column);
  }
  return columns;
}

/// Whether so many values are no more than the inputs of the model or of the training split.
bool are_all_inputs(std::size_t values, const Reading& reading) {
  std::size_t features = reading.schema ? reading.schema->feature_names.size() : 0;
  if (reading.model != nullptr) features = reading.model->features().size();
  return features > 0 ? values <= features : is_picture_area(values, reading);
}

bool column_varies(const Table& table, std::size_t column) {
  for (std::size_t row = 1; row < table.rows(); ++row) {
    if (table.at(row, column) != table.at(0, column)) return true;
  }
  return false;
}

/// Whether a table that may lack the groups has them in column `placed`, and not an input or its labels.
bool has_groups_in(const Table& table, std::size_t placed, std::vector<std::size_t> columns,
                   const Reading& reading) {
  const std::size_t width = columns.size();
  std::erase_if(columns, [&](std::size_t column) { return column != placed && table.is_text(column); });
  if (are_all_inputs(columns.size(), reading)) return false;
  if (columns.size() < width || !are_all_inputs(columns.size() - 1, reading)) return true;

  // One column is spare, which holds either the groups or the labels.
  const std::string& told = reading.options->label_column;
  if (reading.labels_elsewhere || told == "none") return true;
  if (reading.labels_wanted || !told.empty()) return false;
  if (reading.model == nullptr || table.is_text(placed)) return true;
  for (const std::size_t end : {columns.front(), columns.back()}) {
    if (end != placed && column_varies(table, end) && holds_only_classes(table, end, *reading.model)) {
      throw Error(
          fmt::format("it has a column too many, either groups in {} or labels in {}: give --label-column "
                      "none, or name the labels' column with it",
                      table.place(placed), table.place(end)));
    }
  }
  return true;
}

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
  const std::vector<std::size_t> columns = filled_columns(table);
  if (const auto named = column_named(table, columns, wanted)) return named;
  if (table.has_header() && reading.schema && !reading.schema->group_name.empty())
    return column_named(table, columns, reading.schema->group_name);

  const std::optional<std::size_t> placed = columns.empty() ? std::nullopt : column_at(columns, wanted);
  if (!reading.groups_wanted)
    return placed && has_groups_in(table, *placed, columns, reading) ? placed : std::nullopt;
  if (!placed)
    throw Error(fmt::format("--group-column: it has no column {} that holds anything", excerpt(wanted)));
  return placed;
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

std::vector<std::string> column_groups(const Table& table, std::size_t column, std::size_t first) {
  constexpr float first_inexact_float = 1 << 24;
  std::vector<std::string> names;
  names.reserve(table.rows());
  for (std::size_t row = first; row < table.rows(); ++row) {
    names.push_back(table.spelling(row, column));
    if (table.is_array() && std::abs(table.at(row, column)) >= first_inexact_float) {
      throw Error(fmt::format(
          "{} has too many digits for an array of samples: give the groups in a file, with --groups",
          table.place(row, column)));
    }
  }
  return named_groups(std::move(names), [&](std::size_t at) { return table.place(first + at, column); });
}

}  // namespace perceptile
