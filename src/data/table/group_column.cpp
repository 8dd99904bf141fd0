#include "data/table/group_column.hpp"

#include <cmath>

#include "data/encoding.hpp"
#include "data/table/label_column.hpp"
#include "data/table/row_ids.hpp"
#include "data/table/shape.hpp"
#include "model/text.hpp"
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

/// Whether so many columns are just the inputs of the model or of the training split, and the labels.
bool has_none_to_spare(std::size_t columns, const Reading& reading) {
  const std::size_t values = columns - (reading.labels_wanted && !reading.labels_elsewhere ? 1 : 0);
  std::size_t features = reading.precedent ? reading.precedent->feature_names.size() : 0;
  if (reading.model != nullptr) features = reading.model->features().size();
  return features > 0 ? values <= features : is_picture_area(values, reading);
}

}  // namespace

std::optional<std::size_t> find_group_column(const Table& table, const Reading& reading) {
  const std::string& wanted = reading.options->group_column;
  if (wanted.empty() || !reading.options->groups.empty()) return std::nullopt;
  const std::vector<std::size_t> columns = filled_columns(table);
  if (const auto named = column_named(table, columns, wanted)) return named;
  if (table.has_header() && reading.precedent && !reading.precedent->group_name.empty())
    return column_named(table, columns, reading.precedent->group_name);

  const std::optional<std::size_t> placed = columns.empty() ? std::nullopt : column_at(columns, wanted);
  if (!reading.groups_wanted)
    return placed && !has_none_to_spare(columns.size(), reading) ? placed : std::nullopt;
  if (!placed) throw Error("--group-column: it has no column " + excerpt(wanted) + " that holds anything");
  return placed;
}

std::vector<std::string> column_groups(const Table& table, std::size_t column) {
  constexpr float first_inexact_float = 1 << 24;
  std::vector<std::string> groups;
  groups.reserve(table.rows());
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const std::string& name = groups.emplace_back(utf8_name(table.spelling(row, column)));
    if (is_missing(name)) {
      throw Error(table.place(row, column) + (name.empty() ? " is empty" : " holds " + excerpt(name)) +
                  ", so its group is missing" + (name.empty() ? "" : "; if that is a group, rename it"));
    }
    if (table.is_array() && std::abs(table.at(row, column)) >= first_inexact_float) {
      throw Error(table.place(row, column) +
                  " has too many digits for an array of samples: give the groups in a file, with --groups");
    }
  }
  return groups;
}

}  // namespace perceptile
