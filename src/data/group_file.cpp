#include "data/group_file.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <map>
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

/// Groups may well be named "A1" and "7", so words and numbers do not tell titles from data. If the count of
/// the rows is wrong, they start below the name of the column, or at words that come again further down.
Table group_table(Content& content, std::size_t samples, const Reading& reading) {
  constexpr int max_header_lines = 10;
  Table table(content, reading, Table::Holds::labels);
  LoadOptions told{.label_column = reading.options->label_column};
  const auto is_sought = [&](const Table::Column& column) {
    return lower_case(column.name) == lower_case(told.label_column);
  };
  const auto has_lone_word = [](const Table::Column& column) { return column.words == 1; };
  const int first_try = std::ranges::any_of(table.columns(), is_sought) ? 1 : 0;
  for (int lines = first_try; lines <= max_header_lines && table.rows() != samples; ++lines) {
    told.header_lines = lines;
    try {
      Table other(content, {&told}, Table::Holds::labels);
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

/// As in "cat/1.png".
std::string end_of(const std::filesystem::path& file) {
  return file.parent_path().filename() / file.filename();
}

/// For pictures in class folders, the row of each, if a column has their paths or the ends of those.
std::optional<std::vector<std::size_t>> rows_by_file(const Table& table, const Samples& samples) {
  if (samples.files.empty()) return std::nullopt;
  for (std::size_t column = 0; column < table.columns().size(); ++column) {
    // Pictures of two classes may have the same name, and then need their folder.
    std::map<std::string, std::vector<std::size_t>> rows_ending_in;
    for (std::size_t row = 0; row < table.rows(); ++row) {
      std::string spelt = table.spelling(row, column);
      std::ranges::replace(spelt, '\\', '/');
      rows_ending_in[end_of(spelt)].push_back(row);
    }
    std::vector<std::size_t> rows;
    std::optional<std::string> unmatched;
    for (const std::filesystem::path& file : samples.files) {
      const auto whole = rows_ending_in.find(end_of(file));
      const auto found = whole != rows_ending_in.end() ? whole : rows_ending_in.find(file.filename());
      if (found == rows_ending_in.end()) {
        unmatched = unmatched.value_or(end_of(file));
      } else if (found->second.size() > 1) {
        throw Error("it names " + excerpt(found->first) +
                    " twice; list each training picture once, with its folder");
      } else {
        rows.push_back(found->second.front());
      }
    }
    if (rows.empty()) continue;
    if (unmatched) throw Error("mismatched files: it has no group for the picture " + excerpt(*unmatched));
    return rows;
  }
  return std::nullopt;
}

/// Empty lines are passed over, so a header could make up for a missing group and shift all the others.
void check_gaps(const Table& table, const Groups& groups, bool has_header, std::size_t samples,
                const Reading& reading) {
  const std::optional<std::size_t> row = table.row_above_empty_line();
  const std::string gap = row ? "; the line below " + table.place(*row, 0) + " is empty" : "";
  check_group_count(groups.size(), samples, row ? gap : "; its data starts at " + table.place(0, 0));
  if (has_header || std::ranges::count(groups, groups.front()) > 1) return;
  const std::string doubt = "only its first row has the group " + excerpt(groups.front());
  if (row) throw Error(doubt + ", which may be a header" + gap + ": fill it in, or remove it");
  if (std::isnan(table.at(0, 0))) reading.note(doubt + "; if that is a header, a row is missing");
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
  const auto in_rows = [&](const std::vector<std::size_t>& rows) {
    Groups matched;
    for (const std::size_t row : rows) matched.push_back(groups[row]);
    return matched;
  };
  if (const auto rows = rows_by_file(table, samples)) {
    reading.note("matched its groups to the pictures by their names");
    return in_rows(*rows);
  }
  const std::optional<std::size_t> id_column = label_file_ids(table, column, samples, reading);
  RowIds ids = id_column ? read_ids(table, *id_column) : RowIds{};
  const bool lone_header = starts_with_lone_header(table, count);
  if (lone_header) {
    reading.note("took its first line, " + excerpt(table.spelling(0, 0)) + ", as a header");
    groups.erase(groups.begin());
    if (id_column) ids.values.erase(ids.values.begin());
  }
  if (const auto rows = id_column ? rows_by_id(samples, ids, "group", reading) : std::nullopt)
    return in_rows(*rows);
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
