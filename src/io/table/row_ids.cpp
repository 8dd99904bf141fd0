#include "io/table/row_ids.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <string>

#include "io/encoding.hpp"
#include "io/table/number.hpp"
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

/// For features that are taken by position, the first column can be ids only if there is one too many.
bool has_ids_to_spare(const Table& table, const Reading& reading, const Schema& schema) {
  std::size_t numeric = 0;
  bool text = false;
  for (std::size_t column = 0; column < table.columns().size(); ++column) {
    text |= table.is_text(column);
    if (!table.is_text(column) && table.columns()[column].blanks < table.rows()) ++numeric;
  }
  const std::string& told = reading.options->label_column;
  const bool labelled =
      !schema.row_ids && !text && (!schema.label_place.empty() || (!told.empty() && told != "none"));
  if (numeric <= schema.feature_names.size() + (labelled ? 1 : 0)) return false;
  return schema.row_ids ? could_be_ids(table, 0) : table.rows() >= 4 && counts_rows(table, 0);
}

bool starts_with_unnamed_ids(const Table& table, const Reading& reading) {
  const std::optional<Schema>& schema = reading.schema;
  if (reading.options->label_column == "first" || table.is_text(0)) return false;
  if (schema && schema->table) {
    const bool by_name = table.has_header() && std::ranges::count(schema->feature_names, "") == 0;
    return !by_name && has_ids_to_spare(table, reading, *schema);
  }
  if (table.has_header()) return false;
  const std::size_t width = table.columns().size();
  // An id, a label and a picture. A narrow table of features may have such a width by chance.
  if (width > 100 && is_picture_area(width - 2, reading)) return table.rows() >= 4 && could_be_ids(table, 0);
  // A few rows, or one picture of each class, count up by their labels.
  if (table.rows() < 20) return false;
  if (!is_picture_area(width - 1, reading)) return counts_rows(table, 0);
  return (reading.labels_elsewhere || !reading.labels_wanted) && could_be_ids(table, 0);
}

}  // namespace

bool is_index_name(std::string_view name) { return name.empty() || name.starts_with("Unnamed: 0"); }

bool counts_rows(const Table& table, std::size_t column) {
  const double first = table.at(0, column);
  for (std::size_t row = 0; row < table.rows(); ++row) {
    if (table.at(row, column) != first + static_cast<double>(row)) return false;
  }
  return std::isfinite(first) && first == std::floor(first);
}

bool could_be_ids(const Table& table, std::size_t column) {
  if (counts_rows(table, column)) return true;
  std::set<std::string> seen;  // a float would merge long numbers
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const float value = table.at(row, column);
    if (std::isfinite(value) && value != std::floor(value)) return false;
    if (!seen.insert(table.spelling(row, column)).second) return false;
  }
  return true;
}

bool looks_like_key(const Table& table, std::size_t column) {
  std::set<std::string> seen;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const float value = table.at(row, column);
    if (std::isfinite(value) && value != std::floor(value)) return false;
    const std::string cell = table.spelling(row, column);
    if (std::isnan(value) && is_number(cell)) return false;  // with the other decimal mark
    seen.insert(cell);
    if (10 * (row + 1 - seen.size()) > table.rows()) return false;
  }
  return true;
}

bool holds_ids(const Table& table, std::size_t column, const Reading& reading) {
  const std::string& name = table.columns()[column].name;
  if (column > 0 && name.empty()) return false;
  const std::string lower = lower_case(name);
  const std::string told = lower_case(reading.options->label_column);
  if (table.columns().size() == 1 || told == std::to_string(column + 1) || (!told.empty() && told == lower))
    return false;
  const bool surely = lower == "id" || lower == "imageid" || (column == 0 && lower == "index") ||
                      (table.has_header() && is_index_name(name));
  if (!surely && !ends_in_id(name)) return column == 0 && starts_with_unnamed_ids(table, reading);

  const std::optional<Schema>& schema = reading.schema;
  if (schema && !name.empty() &&
      (name == schema->label_name || std::ranges::count(schema->feature_names, name) > 0))
    return false;
  return surely || could_be_ids(table, column);  // a store_id that repeats is a feature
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
