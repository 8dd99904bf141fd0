#include "io/group_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <utility>

#include "io/encoding.hpp"
#include "io/label_file.hpp"
#include "io/npy.hpp"
#include "io/table/group_column.hpp"
#include "io/table/label_column.hpp"
#include "io/table/number.hpp"
#include "io/table/row_ids.hpp"
#include "io/table/rows.hpp"
#include "model/array_samples.hpp"
#include "model/sniff.hpp"
#include "perceptile/error.hpp"
#include "util/files.hpp"
#include "util/text.hpp"

namespace perceptile {
namespace {

using Groups = std::vector<std::string>;
/// For each sample, its row in the file.
using SampleRows = std::vector<std::size_t>;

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
  std::vector<std::size_t> columns(width);
  std::iota(columns.begin(), columns.end(), 0);
  const std::optional<std::size_t> column = column_at(columns, wanted.empty() ? "first" : wanted);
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

RowIds ids_from(const Table& table, std::size_t column, std::size_t first) {
  RowIds ids = read_ids(table, column);
  ids.values.erase(ids.values.begin(), ids.values.begin() + static_cast<std::ptrdiff_t>(first));
  return ids;
}

/// Whether a column is unique in the rows from `first` on, and is more than a row number.
bool is_key(const Table& table, std::size_t column, std::size_t first = 0) {
  return looks_like_key(table, column) && !only_count(ids_from(table, column, first).values);
}

/// As in "cat/1.png".
std::string end_of(const std::filesystem::path& file) {
  return file.parent_path().filename() / file.filename();
}

/// The row of each picture, if the column has their paths or the ends of those. With `by_stem`, extensions do
/// not count.
std::optional<SampleRows> rows_by_file(const Table& table, std::size_t column, const Samples& samples,
                                       bool by_stem) {
  // Pictures of two classes may have the same name, and then need their folder.
  std::map<std::string, std::set<std::size_t>> rows_ending_in;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    std::string spelt = table.spelling(row, column);
    std::ranges::replace(spelt, '\\', '/');
    std::filesystem::path path = spelt;
    rows_ending_in[end_of(path)].insert(row);
    if (by_stem && !is_number(spelt)) rows_ending_in[end_of(path.replace_extension())].insert(row);
  }
  std::vector<const decltype(rows_ending_in)::value_type*> entries;
  std::optional<std::string> unmatched;
  for (const std::filesystem::path& file : samples.files) {
    const std::filesystem::path sought = by_stem ? file.parent_path() / file.stem() : file;
    auto found = rows_ending_in.find(end_of(sought));
    if (found == rows_ending_in.end()) found = rows_ending_in.find(sought.filename());
    if (found != rows_ending_in.end()) entries.push_back(&*found);
    if (found == rows_ending_in.end() && !unmatched) unmatched = end_of(file);
  }
  // A few labels or row numbers may equal a picture's stem by chance.
  if (entries.empty() || (by_stem && unmatched && !is_key(table, column))) return std::nullopt;
  if (unmatched)
    throw Error(fmt::format("mismatched files: it has no group for the picture {}", excerpt(*unmatched)));

  SampleRows rows;
  std::set<std::size_t> taken;
  for (const auto* entry : entries) {
    const auto& [name, named_in] = *entry;
    rows.push_back(*named_in.begin());
    if (named_in.size() > 1 || !taken.insert(rows.back()).second) {
      throw Error(fmt::format("{}; list each training picture once, with its folder and its extension",
                              named_in.size() > 1 ? fmt::format("it names {} twice", excerpt(name))
                                                  : excerpt(name) + " fits two pictures"));
    }
  }
  return rows;
}

std::optional<SampleRows> rows_of_pictures(const Table& table, std::size_t groups, const Samples& samples) {
  for (const bool by_stem : {false, true}) {
    // The last column comes first, since the first may be pandas's row numbers.
    for (std::size_t column = table.columns().size(); !samples.files.empty() && column-- > 0;) {
      if (by_stem && column == groups) continue;
      std::optional<SampleRows> rows = rows_by_file(table, column, samples, by_stem);
      if (!rows) continue;
      const RowIds ids = read_ids(table, column);
      if (ids.name.empty() && only_count(ids.values) && !std::ranges::is_sorted(*rows)) {
        throw Error(fmt::format(
            "{} may number its rows or name the pictures: call it 'file' in a header, or remove it",
            table.place(column)));
      }
      return rows;
    }
  }
  return std::nullopt;
}

/// The samples' column and the file's that name the rows alike: by the same name, or with the same cells in
/// the same order. Columns that only count the rows come last, since each file may have been numbered anew.
std::optional<std::pair<RowIds, RowIds>> shared_key(const Table& table, std::size_t groups,
                                                    const Samples& samples, std::size_t first) {
  std::optional<std::pair<RowIds, RowIds>> counting;
  for (std::size_t column = 0; column < table.columns().size() && !samples.keys.empty(); ++column) {
    if (column == groups) continue;
    const RowIds ids = ids_from(table, column, first);
    // Above columns that hold only words, a header is read as a row of data.
    const std::string title = lower_case(table.has_header() ? ids.name : table.spelling(0, column));
    for (const RowIds& key : samples.keys) {
      const bool namesake = !key.name.empty() && lower_case(key.name) == title;
      if (!only_count(key.values) || !only_count(ids.values)) {
        if (namesake || key.values == ids.values) return std::pair(key, ids);
      } else if (namesake) {
        counting = {key, ids};
      }
    }
  }
  return counting;
}

/// Nothing if the rows are paired by position. A key that matches nothing is refused, since a file that has
/// one may be in any order.
std::optional<SampleRows> rows_by_key(const Table& table, std::size_t groups, const Samples& samples,
                                      std::size_t first, bool gave_labels, const Reading& reading) {
  if (const auto shared = shared_key(table, groups, samples, first))
    return rows_by_id(shared->first, shared->second, "group", reading);
  const std::optional<std::size_t> id_column = label_file_ids(table, groups, samples, reading);
  if (id_column && !samples.ids.values.empty()) {
    const RowIds ids = ids_from(table, *id_column, first);
    if (auto rows = rows_by_id(samples.ids, ids, "group", reading)) return rows;
    if (ids.values == samples.ids.values && !only_count(ids.values)) return std::nullopt;
  }
  for (std::size_t column = 0; column < table.columns().size() && !gave_labels; ++column) {
    if (column == groups || !is_key(table, column, first)) continue;
    throw Error(fmt::format(
        "{} seems to name its rows, as in {}, but matches {}, or remove it to pair the rows by position",
        table.place(column), excerpt(table.spelling(first, column)),
        samples.files.empty() ? "no column of the samples: give both files that column"
                              : "no picture: give paths as in " + excerpt(end_of(samples.files[0]))));
  }
  return std::nullopt;
}

/// A header could make up for a missing group, or for an empty line, and so shift all the others.
void check_gaps(const Table& table, std::size_t column, const Groups& groups, bool has_header,
                std::size_t samples) {
  const std::optional<std::size_t> row = table.row_above_empty_line();
  const std::string gap = row ? fmt::format("; the line below {} is empty", table.place(*row, 0)) : "";
  check_group_count(groups.size(), samples, row ? gap : "; its data starts at " + table.place(0, 0));
  if (has_header || std::ranges::count(groups, groups.front()) > 1) return;
  const std::string doubt = "only its first row has the group " + excerpt(groups.front());
  if (row) throw Error(fmt::format("{}, which may be a header{}: fill it in, or remove it", doubt, gap));
  if (std::isnan(table.at(0, column)))
    throw Error(fmt::format(
        "{}: if that is a header, a row is missing; if not, put the header 'group' above it", doubt));
}

Groups table_groups(const Table& table, const Samples& samples, bool gave_labels, const Reading& reading) {
  const std::size_t count = samples.split.count();
  // numpy's tofile, and a list that was printed, put all the groups in one line.
  if (table.rows() == 1 && table.columns().size() == count)
    return named_groups(table.spellings(0), [&](std::size_t column) { return table.place(0, column); });

  const std::size_t column = group_file_column(table, samples, reading);
  std::optional<SampleRows> rows = rows_of_pictures(table, column, samples);
  if (rows) reading.note("matched its groups to the pictures by their names");
  const bool lone_header = starts_with_lone_header(table, count) && (!rows || std::ranges::min(*rows) > 0);
  if (lone_header)
    reading.note(fmt::format("took its first line, {}, as a header", excerpt(table.spelling(0, 0))));
  const std::size_t first = lone_header ? 1 : 0;
  Groups groups = column_groups(table, column, first);
  const std::size_t skipped = rows ? first : 0;  // the pictures' rows count the header too
  if (!rows) rows = rows_by_key(table, column, samples, first, gave_labels, reading);
  if (rows) {
    Groups matched;
    for (const std::size_t row : *rows) matched.push_back(groups[row - skipped]);
    return matched;
  }
  // A first line whose value comes again further down is data, and not a header.
  if (const std::string& top = table.columns()[column].name; std::ranges::count(groups, top) > 0)
    groups.insert(groups.begin(), top);
  check_gaps(table, column, groups, lone_header || table.has_header(), count);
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
    // The labels' own file is in the samples' order if they were paired with it by position.
    return table_groups(group_table(content, count, reading), samples, options.labels == options.groups,
                        reading);
  });
}

}  // namespace perceptile
