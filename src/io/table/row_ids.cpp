#include "io/table/row_ids.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <unordered_set>
#include <utility>

#include "io/encoding.hpp"
#include "io/table/cell.hpp"
#include "io/table/columns.hpp"
#include "io/table/shape.hpp"
#include "util/text.hpp"

namespace perceptile {
namespace {

/// As in "image_id" and "PassengerId", but not "acid".
bool ends_in_id(std::string_view name) {
  if (name.size() < 3 || !lower_case(name).ends_with("id")) return false;
  const char before = name[name.size() - 3];
  return std::string_view("_-. ").find(before) != std::string_view::npos ||
         (before >= 'a' && before <= 'z' && name[name.size() - 2] == 'I');
}

/// Whether a column holds text or whole numbers, of which at most `repeats` come again.
bool is_distinct(const Table& table, std::size_t column, std::size_t repeats) {
  std::unordered_set<std::string> seen;  // a float would merge long numbers
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const float value = table.at(row, column);
    std::string cell = table.spelling(row, column);
    if (std::isnan(value) ? is_number(cell) : value != std::floor(value)) return false;
    seen.insert(std::move(cell));
    if (row + 1 - seen.size() > repeats) return false;
  }
  return true;
}

bool starts_with_unnamed_ids(const Table& table, const Reading& reading) {
  if (reading.options->label_column == "first" || table.is_text(0) || table.has_header()) return false;
  const std::size_t width = table.width();
  // An id, a label and a picture. A narrow table of features may have such a width by chance.
  if (width > 100 && is_picture_area(width - 2, reading)) return table.rows() >= 4 && could_be_ids(table, 0);
  // A few rows, or one picture of each class, count up by their labels.
  if (table.rows() < 20) return false;
  if (!is_picture_area(width - 1, reading)) return counts_rows(table, 0);
  return (reading.labels_elsewhere || !reading.labels_wanted) && could_be_ids(table, 0);
}

}  // namespace

bool counts_rows(const Table& table, std::size_t column) {
  const double first = table.at(0, column);
  for (std::size_t row = 0; row < table.rows(); ++row) {
    if (table.at(row, column) != first + static_cast<double>(row)) return false;
  }
  return std::isfinite(first) && first == std::floor(first);
}

bool could_be_ids(const Table& table, std::size_t column) {
  return counts_rows(table, column) || is_distinct(table, column, 0);
}

bool looks_like_key(const Table& table, std::size_t column) {
  return counts_rows(table, column) || is_distinct(table, column, table.rows() / 10);
}

bool holds_ids(const Table& table, std::size_t column, const Reading& reading) {
  constexpr auto serial_words =
      std::to_array<std::string_view>({"#", "no", "no.", "nr", "nr.", "number", "row", "rowid", "rownames",
                                       "rownumber", "serial", "sno", "idx", "key"});
  const std::string& name = table.name(column);
  if (column > 0 && name.empty()) return false;
  const std::string lower = lower_case(name);
  const std::string told = lower_case(reading.options->label_column);
  if (table.width() == 1 || told == std::to_string(column + 1) || (!told.empty() && told == lower))
    return false;
  if (lower == "id" || lower == "imageid" || (column == 0 && lower == "index") ||
      (table.has_header() && is_index_name(name)))
    return true;
  if (ends_in_id(name)) return looks_like_key(table, column);  // a store_id that repeats is a feature
  if (column > 0) return false;
  // In "userid", only the place and the cells tell it from "rapid".
  if (lower.ends_with("id") && !lower.ends_with("aid") && table.rows() >= 20) return could_be_ids(table, 0);
  return std::ranges::count(serial_words, lower) > 0 ? could_be_ids(table, 0)
                                                     : starts_with_unnamed_ids(table, reading);
}

bool only_count(const std::vector<std::string>& ids) {
  const std::size_t first = ids.front() == "0" ? 0 : 1;
  for (std::size_t row = 0; row < ids.size(); ++row) {
    if (ids[row] != std::to_string(first + row)) return false;
  }
  return true;
}

RowIds read_ids(const Table& table, std::size_t column) {
  RowIds ids{table.columns()[column].name, {}};
  if (is_index_name(ids.name)) ids.name.clear();
  ids.values.reserve(table.rows());
  for (std::size_t row = 0; row < table.rows(); ++row)
    ids.values.push_back(utf8_name(table.spelling(row, column)));
  return ids;
}

}  // namespace perceptile
