#include "io/table/samples.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "io/encoding.hpp"
#include "io/ink_levels.hpp"
#include "io/table/group_column.hpp"
#include "io/table/label_column.hpp"
#include "io/table/layout.hpp"
#include "io/table/row_ids.hpp"
#include "io/table/shape.hpp"
#include "perceptile/error.hpp"
#include "util/text.hpp"

namespace perceptile {
namespace {

/// Those that may be labels or values. Of several columns of ids, `ids` gets the first that has a name.
std::vector<std::size_t> columns_in_use(const Table& table, std::optional<std::size_t> groups,
                                        const Reading& reading, RowIds& ids) {
  std::vector<std::size_t> columns;
  for (std::size_t column = 0; column < table.columns().size(); ++column) {
    if (column == groups) {
      reading.note(fmt::format("left out {}, which holds the groups", table.place(column)));
    } else if (table.columns()[column].blanks == table.rows()) {
      reading.note(fmt::format("left out {}, which is empty", table.place(column)));
    } else if (holds_ids(table, column, reading)) {
      reading.note(fmt::format("left out {}, which only names the rows", table.place(column)));
      if (ids.name.empty()) ids = read_ids(table, column);
    } else {
      columns.push_back(column);
    }
  }
  if (columns.empty()) throw Error("it has no column of values");
  return columns;
}

std::vector<RowIds> key_columns(const Table& table) {
  std::vector<RowIds> keys;
  for (std::size_t column = 0; column < table.columns().size(); ++column) {
    if (!table.is_array() && looks_like_key(table, column)) keys.push_back(read_ids(table, column));
  }
  return keys;
}

/// Once the column that is called the labels holds the groups, any other one would be taken for them.
void check_groups_are_no_labels(const Table& table, std::size_t groups,
                                const std::vector<std::size_t>& others, const Reading& reading) {
  const std::string name = lower_case(table.columns()[groups].name);
  const std::string told = lower_case(reading.options->label_column);
  const auto names_labels = [&](std::size_t column) { return is_label_word(table.columns()[column].name); };
  const bool by_header = told.empty() && !reading.labels_elsewhere && names_labels(groups) &&
                         std::ranges::none_of(others, names_labels);
  if (by_header || (!told.empty() && told == name)) {
    throw Error(
        fmt::format("--group-column: {} holds the labels; if it does hold the groups, name the labels' "
                    "column with --label-column",
                    table.place(groups)));
  }
}

std::vector<std::string> names_of_columns(const Table& table, const std::vector<std::size_t>& columns) {
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const std::size_t column : columns) names.push_back(table.columns()[column].name);
  return names;
}

/// Beside a picture's pixels, a writer's number or a weight is no feature.
void keep_pixels(const Table& table, std::vector<std::size_t>& columns, const Reading& reading) {
  std::vector<std::size_t> kept = pixel_columns(names_of_columns(table, columns), reading);
  for (std::size_t& place : kept) place = columns[place];
  for (const std::size_t column : columns) {
    if (!std::ranges::binary_search(kept, column))
      reading.note(
          fmt::format("left out {}, which is no pixel; --shape features keeps it", table.place(column)));
  }
  columns = std::move(kept);
}

std::size_t non_numbers(const Table::Column& column) { return column.words + column.blanks; }

/// Leaves out the columns that hold only text, and those with some that are known to be no features.
void drop_text(const Table& table, std::vector<std::size_t>& columns, const Reading& reading) {
  std::erase_if(columns, [&](std::size_t column) {
    const std::size_t others = non_numbers(table.columns()[column]);
    if (others == 0 || (others < table.rows() && !is_spare_column(table, column, reading))) return false;
    reading.note(
        fmt::format("left out {}, which holds text; only numbers are features", table.place(column)));
    return true;
  });
  if (columns.empty()) throw Error("it has no column of numbers beside its labels");
}

void require_numbers(const Table& table, const std::vector<std::size_t>& columns) {
  for (const std::size_t column : columns) {
    if (non_numbers(table.columns()[column]) == 0) continue;
    std::size_t row = 0;
    while (std::isfinite(table.at(row, column))) ++row;
    const std::string cell = table.spelling(row, column);
    throw Error(
        fmt::format("{}{}, where a number is needed{}", table.place(row, column),
                    cell.empty() ? " is empty" : " holds " + excerpt(cell),
                    row == 0 && !table.has_header() ? "; if that line is a header, use --header 1" : ""));
  }
}

}  // namespace

Samples table_samples(Table table, const Reading& reading) {
  Samples samples;
  const std::optional<std::size_t> group_column = find_group_column(table, reading);
  std::vector<std::string> groups;
  if (group_column) samples.group_name = table.columns()[*group_column].name;
  if (group_column && reading.groups_wanted) groups = column_groups(table, *group_column);
  std::vector<std::size_t> columns = columns_in_use(table, group_column, reading, samples.ids);
  if (reading.groups_wanted && !reading.options->groups.empty()) samples.keys = key_columns(table);
  if (group_column && reading.groups_wanted)
    check_groups_are_no_labels(table, *group_column, columns, reading);
  std::string labels_found;
  if (const std::optional<std::size_t> label = find_label_column(table, columns, reading)) {
    if (reading.labels_wanted) samples.labels = column_labels(table, *label, reading);
    samples.label_name = table.columns()[*label].name;
    samples.label_place = *label == columns.front()  ? "first"
                          : *label == columns.back() ? "last"
                                                     : fmt::format("{}", *label + 1);
    labels_found = reading.labels_wanted || !reading.labels_elsewhere
                       ? ", with labels in " + table.place(*label)
                       : fmt::format(", without {}; --label-column none keeps it", table.place(*label));
    std::erase(columns, *label);
  }
  // Such as the names of files.
  if (samples.ids.name.empty() && !columns.empty() && table.is_text(columns[0]) &&
      could_be_ids(table, columns[0]))
    samples.ids = read_ids(table, columns[0]);
  drop_text(table, columns, reading);
  keep_pixels(table, columns, reading);
  require_numbers(table, columns);

  std::vector<std::string> names = names_of_columns(table, columns);
  std::vector<std::int32_t> unknown(table.rows(), -1);
  std::vector<float> cells = std::move(table).take(columns);
  if (const std::optional<PictureSize> size = find_picture_size(cells, names, reading)) {
    order_pixels(cells, names);
    samples.split = {size->height, size->width, pixels_at_levels(std::move(cells), reading.options->range),
                     std::move(unknown)};
    reading.note(fmt::format("read as pictures of {}x{}{}", size->height, size->width, labels_found));
  } else {
    cells.shrink_to_fit();
    samples.split = {1, static_cast<int>(columns.size()), std::move(cells), std::move(unknown),
                     std::move(names)};
    reading.note(fmt::format("read as {} plain features{}", columns.size(), labels_found));
  }
  samples.split.groups = std::move(groups);
  return samples;
}

}  // namespace perceptile
