#include "data/group_file.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <optional>
#include <utility>

#include "data/array.hpp"
#include "data/encoding.hpp"
#include "data/label_file.hpp"
#include "data/table/group_column.hpp"
#include "data/table/label_column.hpp"
#include "data/table/row_ids.hpp"
#include "data/table/rows.hpp"
#include "model/files.hpp"
#include "model/sniff.hpp"
#include "model/text.hpp"
#include "perceptile/error.hpp"

namespace perceptile {
namespace {

using Groups = std::vector<std::string>;

void check_group_count(std::size_t entries, std::size_t samples, const std::string& hint = "") {
  if (entries == samples) return;
  throw Error(concat("mismatched files: it gives the groups of ", entries, " samples, but there are ",
                     samples, " in the training split", hint));
}

[[noreturn]] void ask_for_column(std::size_t columns) {
  throw Error(concat("it has ", columns, " columns: name that of the groups with --group-column"));
}

Groups array_groups(const Array& array, const std::string& wanted, std::size_t samples) {
  const std::vector<std::size_t>& shape = array.shape();
  if (shape.empty() || shape.size() > 2 || shape.back() == 0)
    throw Error("it holds " + array.shape_text() + " values, not a group for each sample");
  check_group_count(shape[0], samples);
  const std::size_t width = shape.size() == 2 ? shape[1] : 1;
  check_columns(width);
  if (wanted.empty() && width > 1) ask_for_column(width);
  std::vector<std::size_t> columns(width);
  std::iota(columns.begin(), columns.end(), 0);
  const std::optional<std::size_t> column = column_at(columns, wanted.empty() ? "first" : wanted);
  if (!column)
    throw Error(concat("--group-column: it has the columns 1 to ", width, ", and no ", excerpt(wanted)));

  const auto names = array.holds_text() ? array.values<std::string>() : Groups();
  const auto numbers = array.holds_text() ? std::vector<double>() : array.values<double>();
  Groups groups;
  groups.reserve(samples);
  for (std::size_t row = 0; row < samples; ++row) {
    const std::size_t at = row * width + *column;
    if (array.holds_text() ? is_missing(names[at]) : std::isnan(numbers[at]))
      throw Error(concat("the group in row ", row + 1, " is missing"));
    constexpr double first_inexact_double = std::int64_t{1} << 53;
    if (!array.holds_text() &&
        (numbers[at] != std::floor(numbers[at]) || std::abs(numbers[at]) >= first_inexact_double))
      throw Error(concat("the group in row ", row + 1,
                         " is not a whole number of up to 15 digits: save the groups as text"));
    groups.push_back(array.holds_text() ? utf8_name(names[at])
                                        : std::to_string(static_cast<std::int64_t>(numbers[at])));
  }
  return groups;
}

std::size_t group_file_column(const Table& table, const Samples& samples, const Reading& reading) {
  if (const std::optional<std::size_t> told = find_group_column(table, reading)) return *told;
  const std::size_t width = table.columns().size();
  if (width == 1) return 0;
  for (std::size_t column = 0; column < width; ++column) {
    const std::string name = lower_case(table.columns()[column].name);
    if (name == "group" || name == "groups") return column;
  }
  const std::optional<std::size_t> ids = label_file_ids(table, std::nullopt, samples, reading);
  if (width != 2 || !ids) ask_for_column(width);
  return 1 - *ids;
}

/// Words above numbers pass for titles and a header, but groups may well be named "A1" and "7". They are data
/// if the count of the samples says so, and the words come again further down.
Table group_table(Content& content, std::size_t samples, const Reading& reading) {
  Table table(content, reading, Table::Holds::labels);
  for (int header_lines = 0; header_lines <= 1 && table.rows() < samples; ++header_lines) {
    try {
      const LoadOptions told{.header_lines = header_lines};
      Table longer(content, {&told}, Table::Holds::labels);
      const auto has_lone_word = [](const Table::Column& column) { return column.words == 1; };
      if (longer.rows() == samples && std::ranges::none_of(longer.columns(), has_lone_word)) return longer;
    } catch (const Error&) {
      continue;  // those lines were titles after all
    }
  }
  return table;
}

/// Empty lines are passed over, so a header could make up for a missing group and shift all the others.
void check_gaps(const Table& table, const Groups& groups, bool has_header, std::size_t samples,
                const Reading& reading) {
  const std::optional<std::size_t> row = table.row_above_empty_line();
  const std::string gap = row ? "; the line below " + table.place(*row, 0) + " is empty" : "";
  check_group_count(groups.size(), samples, gap);
  if (has_header || std::ranges::count(groups, groups.front()) > 1) return;
  const std::string doubt = "only its first row has the group " + excerpt(groups.front());
  if (row) throw Error(doubt + ", which may be a header" + gap + ": fill it in, or remove it");
  if (table.is_text(0)) reading.note(doubt + "; if that is a header, a row is missing");
}

Groups table_groups(const Table& table, const Samples& samples, const Reading& reading) {
  const std::size_t count = samples.split.count();
  // numpy's tofile, and a list that was printed, put them all in one line.
  if (table.rows() == 1 && table.columns().size() == count) {
    Groups groups = table.spellings(0);
    if (const auto gap = std::ranges::find_if(groups, is_missing); gap != groups.end())
      throw Error(concat("the group in column ", gap - groups.begin() + 1, " is missing"));
    return groups;
  }

  const std::size_t column = group_file_column(table, samples, reading);
  Groups groups = column_groups(table, column);
  const std::optional<std::size_t> id_column = label_file_ids(table, column, samples, reading);
  RowIds ids = id_column ? read_ids(table, *id_column) : RowIds{};
  const bool lone_header = starts_with_lone_header(table, count);
  if (lone_header) {
    reading.note("took its first line, " + excerpt(table.spelling(0, 0)) + ", as a header");
    groups.erase(groups.begin());
    if (id_column) ids.values.erase(ids.values.begin());
  }
  if (const auto rows = id_column ? rows_by_id(samples, ids, "group", reading) : std::nullopt) {
    Groups matched;
    for (const std::size_t row : *rows) matched.push_back(groups[row]);
    return matched;
  }
  // What comes again further down was no header.
  if (const std::string& top = table.columns()[column].name; std::ranges::count(groups, top) > 0)
    groups.insert(groups.begin(), top);
  check_gaps(table, groups, lone_header || table.has_header(), count, reading);
  return groups;
}

}  // namespace

Groups read_groups(Content content, const LoadOptions& options, const Samples& samples) {
  // A header shows by the name of the column that is sought. The other options describe the file of samples.
  const LoadOptions own{.label_column = options.group_column.empty() ? "group" : options.group_column,
                        .note = options.note,
                        .group_column = options.group_column};
  const Reading reading{.options = &own, .file = content.name(), .groups_wanted = true};
  const std::size_t count = samples.split.count();
  return naming(content.name(), [&] {
    if (!is_plain_text(content.head(sniff_length)))
      return array_groups(Array(content), own.group_column, count);
    return table_groups(group_table(content, count, reading), samples, reading);
  });
}

}  // namespace perceptile
