#include "data/table/samples.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "data/encoding.hpp"
#include "data/pixels.hpp"
#include "data/table/label_column.hpp"
#include "data/table/shape.hpp"
#include "model/text.hpp"
#include "perceptile/error.hpp"

namespace perceptile {
namespace {

/// A net would learn the labels of a sorted file from its row numbers.
bool starts_with_row_names(const Table& table, const Reading& reading) {
  const LoadOptions& options = *reading.options;
  const std::string name = lower_case(table.columns()[0].name);
  const std::size_t others = table.columns().size() - 1;
  if (others == 0 || options.label_column == "1" ||
      (!name.empty() && lower_case(options.label_column) == name))
    return false;
  if (name == "id" || name == "index" || name == "imageid" || name == "unnamed: 0") return true;
  if (table.has_header()) return name.empty();
  // A few rows, or one picture of each class, count up by their labels.
  return table.rows() >= 20 && options.label_column != "first" && !is_picture_area(others, reading) &&
         numbers_rows(table, 0);
}

/// Those that may be labels or values.
std::vector<std::size_t> columns_in_use(const Table& table, const Reading& reading) {
  std::vector<std::size_t> columns;
  for (std::size_t column = 0; column < table.columns().size(); ++column) {
    if (table.columns()[column].blanks == table.rows()) {
      reading.note("left out " + table.place(column) + ", which is empty");
    } else if (column == 0 && starts_with_row_names(table, reading)) {
      reading.note("left out " + table.place(column) + ", which only names the rows");
    } else {
      columns.push_back(column);
    }
  }
  if (columns.empty()) throw Error("it has no column of values");
  return columns;
}

/// Leaves out the columns that hold only text, and refuses those that hold some.
void keep_numbers(const Table& table, std::vector<std::size_t>& columns, const Reading& reading) {
  std::erase_if(columns, [&](std::size_t column) {
    const std::size_t others = table.columns()[column].words + table.columns()[column].blanks;
    if (others == 0) return false;
    if (others == table.rows()) {
      reading.note("left out " + table.place(column) + ", which holds text; only numbers are features");
      return true;
    }
    std::size_t row = 0;
    while (std::isfinite(table.at(row, column))) ++row;
    const std::string cell = table.spelling(row, column);
    throw Error(table.place(row, column) + (cell.empty() ? " is empty" : " holds " + excerpt(cell)) +
                ", where a number is needed" +
                (row == 0 && !table.has_header() ? "; if that line is a header, use --header 1" : ""));
  });
  if (columns.empty()) throw Error("it has no column of numbers beside its labels");
}

}  // namespace

Samples table_samples(Table table, const Reading& reading) {
  std::vector<std::size_t> columns = columns_in_use(table, reading);
  Samples samples;
  std::string labels_found;
  if (const std::optional<std::size_t> label = find_label_column(table, columns, reading)) {
    if (reading.labels_wanted) samples.labels = column_labels(table, *label, reading);
    samples.label_name = table.columns()[*label].name;
    samples.label_place = *label == columns.front()  ? "first"
                          : *label == columns.back() ? "last"
                                                     : concat(*label + 1);
    labels_found = ", with labels in " + table.place(*label);
    std::erase(columns, *label);
  }
  keep_numbers(table, columns, reading);

  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const std::size_t column : columns) names.push_back(table.columns()[column].name);
  std::vector<std::int32_t> unknown(table.rows(), -1);
  std::vector<float> cells = std::move(table).take(columns);
  if (const std::optional<PictureSize> size = find_picture_size(cells, names, reading)) {
    order_pixels(cells, names);
    samples.split = {size->height, size->width, to_pixels(std::move(cells), reading.options->range),
                     std::move(unknown)};
    reading.note(concat("read as pictures of ", size->height, 'x', size->width, labels_found));
  } else {
    cells.shrink_to_fit();
    samples.split = {1, static_cast<int>(columns.size()), std::move(cells), std::move(unknown),
                     std::move(names)};
    reading.note(concat("read as ", columns.size(), " plain features", labels_found));
  }
  return samples;
}

}  // namespace perceptile
