#include "io/table/label_column.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "io/encoding.hpp"
#include "io/table/cell.hpp"
#include "io/table/columns.hpp"
#include "io/table/features.hpp"
#include "io/table/one_hot.hpp"
#include "io/table/shape.hpp"
#include "perceptile/error.hpp"
#include "util/text.hpp"

namespace perceptile {
namespace {

[[noreturn]] void ask_for_labels(const Table& table, const Indices& candidates) {
  constexpr const char* advice = "name their column with --label-column (first, last, a name or a number)";
  if (candidates.empty())
    throw Error(fmt::format("no column is clearly the labels: {}, or their file with --labels", advice));
  throw Error(fmt::format("the labels may be in {} or in {}: {}", table.place(candidates.front()),
                          candidates.size() > 1 ? table.place(candidates.back()) : "another", advice));
}

/// The distinct numbers of a column, if they are whole and there are at most `limit`.
std::set<float> whole_numbers(const Table& table, std::size_t column, std::size_t limit) {
  std::set<float> values;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const float value = table.at(row, column);
    if (std::isnan(value)) continue;
    values.insert(value);
    if (value != std::floor(value) || values.size() > limit) return {};
  }
  return values;
}

/// Pixels have no names, or names that differ only in their digits.
bool are_named_alike(const Table& table, const Indices& columns) {
  const auto stem = [&](std::size_t place) { return stem_of(table.name(columns[place])); };
  return columns.size() < 3 || (stem(1) == stem(columns.size() / 2) && stem(1) == stem(columns.size() - 2));
}

/// Beside a picture, the labels are first or last. A corner mostly equals the pixel next to it, and in a
/// photograph it takes many levels.
std::size_t end_beside_pixels(const Table& table, const Indices& columns, const Reading& reading) {
  Indices ends = columns_where({columns.front(), columns.back()}, [&](std::size_t end) {
    const std::size_t neighbour = end == columns.front() ? columns[1] : columns[columns.size() - 2];
    std::size_t alike = 0;
    for (std::size_t row = 0; row < table.rows(); ++row)
      alike += table.at(row, end) == table.at(row, neighbour) ? 1 : 0;
    return alike * 10 < table.rows() * 9 && !whole_numbers(table, end, table.rows()).empty();
  });
  const Indices codes = columns_where(ends, [&](std::size_t end) {
    const std::set<float> values = whole_numbers(table, end, 64);
    return !values.empty() && *values.rbegin() <= static_cast<float>(2 * values.size() + 10);
  });
  if (!codes.empty()) ends = codes;
  if (ends.size() == 1) return ends[0];
  if (reading.schema) {
    const InputFormat& format = reading.schema->format;
    if (format.label_columns == std::vector<std::string>{"1"}) return columns.front();
    if (format.label_columns == std::vector{std::to_string(format.columns)}) return columns.back();
  }
  if (table.rows() >= 20)
    std::erase_if(ends, [&](std::size_t end) { return whole_numbers(table, end, 1).contains(0); });
  if (ends.size() != 1) ask_for_labels(table, ends);
  return ends[0];
}

/// A count, a sex or a place describes a sample far more often than it is what to predict.
bool is_attribute(const Table& table, std::size_t column) {
  constexpr auto names =
      std::to_array<std::string_view>({"sex", "gender", "age", "country", "region", "state", "city"});
  constexpr auto sexes = std::to_array<std::string_view>({"m", "f", "w", "male", "female"});
  if (!table.has_header()) return false;
  if (std::ranges::count(names, lower_case(table.name(column))) > 0) return true;
  if (!table.is_text(column)) {
    const std::set<float> codes = whole_numbers(table, column, table.rows());
    return codes.size() > 2 && *codes.begin() > 0;
  }
  return std::ranges::all_of(table.levels(column).distinct, [&](const Levels::Level& level) {
    return is_missing(level.name) || std::ranges::count(sexes, lower_case(level.name)) > 0;
  });
}

/// The first or the last column, if no other could hold classes.
std::size_t only_column_of_classes(const Table& table, const Indices& columns) {
  const std::size_t rows = table.rows();
  const auto is_end = [&](std::size_t column) {
    return column == columns.front() || column == columns.back();
  };
  for (const std::size_t end : {columns.back(), columns.front()}) {
    const Indices block = one_hot_block_around(table, columns, end);
    if (block.size() < 2) continue;
    throw Error(fmt::format(
        "no column is clearly the labels: if they are the one-hot columns, use --label-column {}, "
        "and otherwise name their column with it",
        list_of(table, block)));
  }
  const Indices candidates = columns_where(columns, [&](std::size_t column) {
    if (table.is_text(column)) return !is_free_text(table, column);
    const std::size_t count = whole_numbers(table, column, is_end(column) ? 30 : 10).size();
    if (!is_end(column)) return table.has_header() && count > 1 && 4 * count <= rows;
    return count > 0 && (rows < 4 || count * (rows < 20 ? 1 : 2) < rows);
  });
  if (!std::ranges::all_of(candidates, is_end)) ask_for_labels(table, {});
  if (candidates.size() != 1 || is_attribute(table, candidates[0])) ask_for_labels(table, candidates);
  return candidates[0];
}

}  // namespace

std::optional<Indices> named_label_columns(const Table& table, const Indices& columns,
                                           const Reading& reading) {
  const std::string& told = reading.options->label_column;
  const std::optional<Schema>& schema = reading.schema;
  if (told == "none") return Indices();
  Indices as_before;
  for (const std::string& name : schema ? schema->format.label_columns : std::vector<std::string>()) {
    // Pictures' columns are stored by number where a header only numbers them.
    const auto column = schema->table || !is_number(name) ? column_named(table, columns, name) : std::nullopt;
    if (column) as_before.push_back(*column);
  }
  const bool same = !as_before.empty() && as_before.size() == schema->format.label_columns.size();
  // "last" was said of the training file, whose columns may be in another order.
  if (same && (told == "first" || told == "last" || is_number(told)) && schema->task) return as_before;
  if (!told.empty()) {
    NamedColumns listed = columns_listed(table, columns, told);
    if (!listed.absent) return std::move(listed.found);
    const auto taken = column_named(table, filled_columns(table), *listed.absent);
    if (taken && schema && std::ranges::count(schema->features, table.name(*taken), &Feature::name) > 0)
      throw Error(fmt::format("--label-column: the model takes {} as a feature", table.place(*taken)));
    if (!schema || !schema->task)
      throw Error(
          fmt::format("--label-column: it has no column {} that holds anything", excerpt(*listed.absent)));
  }
  if (same && schema->task) return as_before;
  Indices found =
      columns_where(columns, [&](std::size_t column) { return is_label_word(table.name(column)); });
  if (found.size() > 1 && (reading.labels_wanted || !schema)) ask_for_labels(table, found);
  // Among the other columns, a class is as likely a passenger's or a vehicle's.
  if (found.size() == 1 && !schema && !reading.labels_elsewhere && found[0] != columns.front() &&
      found[0] != columns.back() && lower_case(table.name(found[0])) == "class" &&
      !is_picture_area(columns.back() - found[0], reading))
    ask_for_labels(table, found);
  if (!found.empty()) return found;
  if (same) return as_before;
  // Beside an x, or among the other columns, y is a coordinate.
  if (columns.empty() || column_named(table, columns, "x")) return std::nullopt;
  const std::optional<std::size_t> y = column_named(table, {columns.front(), columns.back()}, "y");
  return y ? std::optional(Indices{*y}) : std::nullopt;
}

Indices find_label_columns(const Table& table, const Indices& columns, const Reading& reading) {
  Indices text = columns_where(columns, [&](std::size_t column) { return table.is_text(column); });
  const Indices numeric = excluding(columns, text);
  const bool may_be_pixels =
      reading.schema || !reading.options->shape.empty() || are_named_alike(table, numeric);
  const bool only_pixels = may_be_pixels && is_picture_area(numeric.size(), reading);
  if (reading.schema && only_pixels && text.empty() && !table.has_header()) return {};
  if (std::optional<Indices> named = named_label_columns(table, columns, reading)) {
    const bool takes_a_pixel = reading.schema && only_pixels && excluding(*named, text).size() == 1;
    return takes_a_pixel ? Indices() : std::move(*named);
  }
  const bool one_more_than_pictures =
      may_be_pixels && !only_pixels && numeric.size() > 2 && is_picture_area(numeric.size() - 1, reading);
  if (reading.labels_elsewhere) {
    if (!one_more_than_pictures) return {};
    throw Error(
        "its rows have one value more than a picture has pixels, though the labels are in another file: name "
        "that file with --labels and the column to leave out with --label-column, or use --shape features");
  }
  if (only_pixels && text.size() <= 1) return text;
  const Indices names = columns_where(text, [&](std::size_t column) { return !is_free_text(table, column); });
  if (one_more_than_pictures && names.empty()) return {end_beside_pixels(table, numeric, reading)};
  if (reading.schema) return names.size() == 1 ? names : Indices();
  // If the shape does not fit even with a column of labels, that is the cause to name.
  if (columns.size() < 2 ||
      (parse_picture_size(reading.options->shape) && !only_pixels && !one_more_than_pictures))
    return {};
  return {only_column_of_classes(table, columns)};
}

}  // namespace perceptile
