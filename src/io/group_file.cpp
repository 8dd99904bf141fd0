#include "io/group_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>

#include "io/encoding.hpp"
#include "io/npy.hpp"
#include "io/pairing.hpp"
#include "io/table/columns.hpp"
#include "io/table/group_column.hpp"
#include "model/array_samples.hpp"
#include "model/sniff.hpp"
#include "perceptile/error.hpp"
#include "util/files.hpp"
#include "util/text.hpp"

namespace perceptile {
namespace {

using Groups = std::vector<std::string>;

void check_group_count(std::size_t entries, std::size_t samples, const std::string& hint = "") {
  if (entries == samples) return;
  throw Error(fmt::format(
      "mismatched files: it gives the groups of {} samples, but there are {} in the training split{}",
      entries, samples, hint));
}

[[noreturn]] void ask_for_column(std::size_t columns) {
  throw Error(fmt::format("it has {} columns: name that of the groups with --group-column", columns));
}

Groups array_groups(const Array& array, const std::string& wanted, std::size_t samples) {
  const std::vector<std::size_t>& shape = array.shape();
  if (shape.empty() || shape.size() > 2 || shape.back() == 0)
    throw Error(fmt::format("it holds {} values, not a group for each sample", array.shape_text()));
  check_group_count(shape[0], samples);
  const std::size_t width = shape.size() == 2 ? shape[1] : 1;
  check_columns(width);
  if (wanted.empty() && width > 1) ask_for_column(width);
  const std::optional<std::size_t> column =
      column_at(first_indices(width), wanted.empty() ? "first" : wanted);
  if (!column)
    throw Error(fmt::format("--group-column: it has the columns 1 to {}, and no {}", width, excerpt(wanted)));

  const auto names = array.holds_text() ? array_texts(array) : Groups();
  const auto numbers = array.holds_text() ? std::vector<double>() : array.values<double>();
  Groups groups;
  groups.reserve(samples);
  for (std::size_t row = 0; row < samples; ++row) {
    const std::size_t at = row * width + *column;
    if (!array.holds_text() && std::isnan(numbers[at]))
      throw Error(fmt::format("the group in row {} is missing", row + 1));
    constexpr double first_inexact_double = std::int64_t{1} << 53;
    if (!array.holds_text() &&
        (numbers[at] != std::floor(numbers[at]) || std::abs(numbers[at]) >= first_inexact_double))
      throw Error(fmt::format(
          "the group in row {} is not a whole number of up to 15 digits: save the groups as text", row + 1));
    groups.push_back(array.holds_text() ? names[at] : std::to_string(static_cast<std::int64_t>(numbers[at])));
  }
  return named_groups(std::move(groups), [](std::size_t row) { return fmt::format("row {}", row + 1); });
}

std::size_t group_file_column(const Table& table, const Samples& samples, const Reading& reading) {
  if (const std::optional<std::size_t> told = find_group_column(table, reading)) return *told;
  const std::size_t width = table.width();
  if (width == 1) return 0;
  for (std::size_t column = 0; column < width; ++column) {
    const std::string name = lower_case(table.columns()[column].name);
    if (name == "group" || name == "groups") return column;
  }
  const std::optional<std::size_t> ids = id_column(table, {}, samples, reading);
  if (width != 2 || !ids) ask_for_column(width);
  return 1 - *ids;
}

/// Groups may well be named "A1" and "7", so words and numbers do not tell titles from data. If the count of
/// the rows is wrong, they start below the name of the column, or at words that come again further down.
Table group_table(Content& content, std::size_t samples, const Reading& reading) {
  constexpr int max_header_lines = 10;
  Table table = entry_table(content, samples, reading);
  LoadOptions told{.label_column = reading.options->label_column};
  const auto is_sought = [&](const Table::Column& column) {
    return lower_case(column.name) == lower_case(told.label_column);
  };
  const auto has_lone_word = [](const Table::Column& column) { return column.words == 1; };
  const int first_try = std::ranges::any_of(table.columns(), is_sought) ? 1 : 0;
  for (int lines = first_try; lines <= max_header_lines && table.rows() != samples; ++lines) {
    told.header_lines = lines;
    try {
      Table other(content, {.options = &told, .groups_wanted = true}, Table::Holds::labels);
      const bool regains_rows = lines <= 1 && table.rows() < samples && other.rows() == samples;
      if (std::ranges::any_of(other.columns(), is_sought) ||
          (regains_rows && std::ranges::none_of(other.columns(), has_lone_word)))
        return other;
    } catch (const Error&) {
      continue;  // there are more titles
    }
  }
  return table;
}

/// A header could make up for a missing group, or for an empty line, and so shift all the others.
void check_gaps(const Table& table, std::size_t column, const Groups& groups, std::size_t samples) {
  const std::optional<std::size_t> row = table.row_above_empty_line();
  const std::string gap = row ? fmt::format("; the line below {} is empty", table.place(*row, 0)) : "";
  check_group_count(groups.size(), samples, row ? gap : "; its data starts at " + table.place(0, 0));
  if (table.has_header() || std::ranges::count(groups, groups.front()) > 1) return;
  const std::string doubt = "only its first row has the group " + excerpt(groups.front());
  if (row) throw Error(fmt::format("{}, which may be a header{}: fill it in, or remove it", doubt, gap));
  if (std::isnan(table.at(0, column)))
    throw Error(fmt::format(
        "{}: if that is a header, a row is missing; if not, put the header 'group' above it", doubt));
}

Groups table_groups(Table table, const Samples& samples, const Reading& reading) {
  const std::size_t column = group_file_column(table, samples, reading);
  const Indices rows = pair_rows(table, {column}, samples, "group", reading);
  Groups groups = column_groups(table, column);
  if (!rows.empty()) {
    Groups matched;
    for (const std::size_t row : rows) matched.push_back(groups[row]);
    return matched;
  }
  // A first line whose value comes again further down is data, and not a header.
  if (const std::string& top = table.columns()[column].name; std::ranges::count(groups, top) > 0)
    groups.insert(groups.begin(), top);
  check_gaps(table, column, groups, samples.split.count());
  return groups;
}

}  // namespace

Groups read_groups(Content content, const LoadOptions& options, const Samples& samples) {
  // The header is recognised by the name of the column that is sought. The other options describe the file of
  // samples.
  const LoadOptions group_options{
      .label_column = options.group_column.empty() ? "group" : options.group_column,
      .note = options.note,
      .group_column = options.group_column};
  const Reading reading{.options = &group_options, .file = content.name(), .groups_wanted = true};
  const std::size_t count = samples.split.count();
  return naming(content.name(), [&] {
    if (!is_plain_text(content.head(sniff_length)))
      return array_groups(read_array(content), group_options.group_column, count);
    return table_groups(group_table(content, count, reading), samples, reading);
  });
}

}  // namespace perceptile
