#include "io/pairing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "io/encoding.hpp"
#include "io/table/cell.hpp"
#include "io/table/columns.hpp"
#include "io/table/row_ids.hpp"
#include "perceptile/error.hpp"
#include "util/text.hpp"

namespace perceptile {
namespace {

/// Whether a column tells the rows apart, and is more than their numbers.
bool is_key(const Table& table, std::size_t column) {
  return looks_like_key(table, column) && !only_count(read_ids(table, column).values);
}

/// Whether a table has one row too many, and the first is pandas's 0 or a name that does not come again.
bool starts_with_lone_header(const Table& table, const Samples& samples) {
  if (table.has_header() || table.rows() != samples.split.count() + 1) return false;
  const Levels::Level& top = table.levels(0).distinct[0];
  return table.is_text(0) ? top.count == 1 && std::ranges::count(samples.ids.values, top.name) == 0
                          : top.name == "0" && table.width() == 1;
}

/// As in "cat/1.png".
std::string end_of(const std::filesystem::path& file) {
  return file.parent_path().filename() / file.filename();
}

/// The row of each picture, if the column has their paths or the ends of those. With `by_stem`, extensions do
/// not count.
std::optional<Indices> rows_by_file(const Table& table, std::size_t column, const Samples& samples,
                                    bool by_stem, const std::string& entry) {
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
    throw Error(fmt::format("mismatched files: it has no {} for the picture {}", entry, excerpt(*unmatched)));

  Indices rows;
  std::set<std::size_t> taken;
  for (const auto* match : entries) {
    const auto& [name, named_in] = *match;
    rows.push_back(*named_in.begin());
    if (named_in.size() > 1 || !taken.insert(rows.back()).second) {
      throw Error(fmt::format("{}; list each training picture once, with its folder and its extension",
                              named_in.size() > 1 ? fmt::format("it names {} twice", excerpt(name))
                                                  : excerpt(name) + " fits two pictures"));
    }
  }
  return rows;
}

std::optional<Indices> rows_of_pictures(const Table& table, const Indices& keys, const Samples& samples,
                                        const std::string& entry) {
  for (const bool by_stem : {false, true}) {
    // The last column comes first, since the first may be pandas's row numbers.
    for (std::size_t column = table.columns().size(); !samples.files.empty() && column-- > 0;) {
      if (by_stem && std::ranges::count(keys, column) == 0) continue;
      std::optional<Indices> rows = rows_by_file(table, column, samples, by_stem, entry);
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

Indices joined_by_id(const RowIds& file_ids, const RowIds& wanted, const std::string& entry) {
  std::map<std::string, std::size_t> row_of;
  for (std::size_t row = 0; row < file_ids.values.size(); ++row) {
    if (!row_of.emplace(file_ids.values[row], row).second)
      throw Error(fmt::format("it has the id {} twice, and not in the samples' order",
                              excerpt(file_ids.values[row])));
  }
  Indices rows;
  for (const std::string& id : wanted.values) {
    const auto found = row_of.find(id);
    if (found == row_of.end()) {
      throw Error(
          fmt::format("mismatched files: it has no {} for the id {}; to pair the rows by position, remove "
                      "its column of ids",
                      entry, excerpt(id)));
    }
    rows.push_back(found->second);
  }
  return rows;
}

/// Nothing if one file only numbers its rows, and the other does not.
std::optional<Indices> rows_by_id(const RowIds& wanted, const RowIds& ids, const std::string& entry,
                                  const Reading& reading) {
  if (wanted.values == ids.values) return Indices();
  if (wanted.values.size() == ids.values.size() && only_count(wanted.values) && only_count(ids.values))
    return Indices();
  // pandas numbers rows anew if it is not told otherwise, so such numbers may be no ids at all.
  const auto may_be_new = [](const RowIds& some) { return some.name.empty() && only_count(some.values); };
  if (may_be_new(ids) || may_be_new(wanted)) {
    if (std::set(wanted.values.begin(), wanted.values.end()) !=
        std::set(ids.values.begin(), ids.values.end()))
      return std::nullopt;
    throw Error(
        "its rows have the samples' numbers in another order: call that column 'id' in both files to "
        "match them by it, or remove it to pair them by position");
  }
  reading.note(fmt::format("matched its {}s to the samples by their ids", entry));
  return joined_by_id(ids, wanted, entry);
}

/// The samples' column and the file's that name the rows alike: by the same name, or with the same cells in
/// the same order. Columns that only count the rows come last, since each file may have been numbered anew.
std::optional<std::pair<RowIds, RowIds>> shared_key(const Table& table, const Indices& columns,
                                                    const Samples& samples) {
  std::optional<std::pair<RowIds, RowIds>> counting;
  for (const std::size_t column : samples.keys.empty() ? Indices() : columns) {
    const RowIds ids = read_ids(table, column);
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

}  // namespace

Table entry_table(Content& content, std::size_t samples, const Reading& reading) {
  Table table(content, reading, Table::Holds::labels);
  if (table.rows() > 1 || table.width() != samples) return table;
  // numpy's tofile, and a list that was printed, put all the entries in one line.
  std::string lines;
  for (std::size_t column = 0; column < samples; ++column) lines += table.spelling(0, column) + "\t\n";
  Content column(content.name(), std::move(lines));
  const LoadOptions options{.header_lines = 0};
  return {column, {.options = &options, .groups_wanted = reading.groups_wanted}, Table::Holds::labels};
}

std::optional<std::size_t> id_column(const Table& table, const Indices& entries, const Samples& samples,
                                     const Reading& reading) {
  const Indices others = excluding(first_indices(table.width()), entries);
  if (const auto same = column_named(table, others, samples.ids.name)) return same;
  const Indices ids =
      columns_where(others, [&](std::size_t column) { return holds_ids(table, column, reading); });
  if (!ids.empty()) return ids.back();
  return table.width() == 2 && !others.empty() && others[0] == 0 && could_be_ids(table, 0)
             ? std::optional<std::size_t>(0)
             : std::nullopt;
}

Indices pair_rows(Table& table, const Indices& entries, const Samples& samples, const std::string& entry,
                  const Reading& reading) {
  const Indices keys = excluding(first_indices(table.width()), entries);
  if (std::optional<Indices> rows = rows_of_pictures(table, keys, samples, entry)) {
    reading.note(fmt::format("matched its {}s to the pictures by their names", entry));
    if (!starts_with_lone_header(table, samples) || std::ranges::min(*rows) == 0) return std::move(*rows);
    table.make_first_row_header();
    for (std::size_t& row : *rows) --row;
    return std::move(*rows);
  }
  if (starts_with_lone_header(table, samples)) {
    reading.note(fmt::format("took its first line, {}, as a header", excerpt(table.spelling(0, 0))));
    table.make_first_row_header();
  }
  std::optional<std::pair<RowIds, RowIds>> shared = shared_key(table, keys, samples);
  const std::optional<std::size_t> ids = id_column(table, entries, samples, reading);
  if (!shared && ids && !samples.ids.values.empty()) shared = {samples.ids, read_ids(table, *ids)};
  if (const auto rows = shared ? rows_by_id(shared->first, shared->second, entry, reading) : std::nullopt) {
    if (!rows->empty() || !shared->second.name.empty() || !only_count(shared->second.values)) return *rows;
  }
  for (const std::size_t column : columns_where(keys, [&](std::size_t key) { return is_key(table, key); })) {
    throw Error(fmt::format(
        "{} seems to name its rows, as in {}, but matches {}, or remove it to pair the rows by position",
        table.place(column), excerpt(table.spelling(0, column)),
        samples.files.empty() ? "no column of the samples: give both files that column"
                              : "no picture: give paths as in " + excerpt(end_of(samples.files[0]))));
  }
  return {};
}

}  // namespace perceptile
