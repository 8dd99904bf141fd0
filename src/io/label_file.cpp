#include "io/label_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "io/encoding.hpp"
#include "io/npy.hpp"
#include "io/table/label_column.hpp"
#include "io/table/layout.hpp"
#include "io/table/row_ids.hpp"
#include "io/table/rows.hpp"
#include "model/array_samples.hpp"
#include "perceptile/error.hpp"
#include "util/text.hpp"

namespace perceptile {
namespace {

Labels numbered_labels(const std::vector<std::int32_t>& numbers) {
  Labels labels;
  for (const std::int32_t number : numbers) labels.add(std::to_string(number));
  return labels;
}

std::optional<Labels> one_hot_labels(const Table& table) {
  const auto classes = one_hot_classes(table.cells(), table.columns().size());
  return classes ? std::optional(numbered_labels(*classes)) : std::nullopt;
}

std::vector<std::size_t> joined_by_id(const RowIds& file_ids, const RowIds& wanted,
                                      const std::string& entry) {
  std::map<std::string, std::size_t> row_of;
  for (std::size_t row = 0; row < file_ids.values.size(); ++row) {
    if (!row_of.emplace(file_ids.values[row], row).second)
      throw Error(fmt::format("it has the id {} twice, and not in the samples' order",
                              excerpt(file_ids.values[row])));
  }
  std::vector<std::size_t> rows;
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

Labels labels_in_rows(const Labels& labels, const std::vector<std::size_t>& rows) {
  std::vector<const std::string*> name_of(labels.names().size());
  for (const auto& [name, index] : labels.names()) name_of[index] = &name;
  Labels chosen;
  for (const std::size_t row : rows) chosen.add(*name_of[labels.indices()[row]]);
  return chosen;
}

Labels label_table_labels(const Samples& samples, const Table& table, const Reading& reading) {
  const std::size_t count = samples.split.count();
  const std::size_t width = table.columns().size();
  if (width == 1) {
    const bool header = starts_with_lone_header(table, count);
    if (header)
      reading.note(fmt::format("took its first line, {}, as a header", excerpt(table.spelling(0, 0))));
    return column_labels(table, 0, reading, header ? 1 : 0);
  }
  // numpy's tofile, and a list that was printed, put all the labels in one line.
  if (table.rows() == 1 && width == count &&
      std::ranges::all_of(table.cells(), [](float cell) { return std::isfinite(cell); })) {
    return column_labels(Table({table.cells().begin(), table.cells().end()}, 1), 0, reading);
  }

  std::optional<std::size_t> column;
  for (std::size_t other = 0; other < width; ++other) {
    if (is_label_word(table.columns()[other].name)) column = other;
  }
  if (std::optional<Labels> hot = column ? std::nullopt : one_hot_labels(table)) return std::move(*hot);
  const std::optional<std::size_t> ids = label_file_ids(table, column, samples, reading);
  if (!column && ids && width == 2) column = 1 - *ids;
  if (!column)
    throw Error(fmt::format("it has {} columns, and no header that calls one of them 'label'", width));
  Labels labels = column_labels(table, *column, reading);
  const auto rows = ids ? rows_by_id(samples.ids, read_ids(table, *ids), "label", reading) : std::nullopt;
  return rows ? labels_in_rows(labels, *rows) : labels;
}

}  // namespace

std::optional<std::vector<std::size_t>> rows_by_id(const RowIds& sample_ids, const RowIds& ids,
                                                   const std::string& entry, const Reading& reading) {
  const std::vector<std::string>& wanted = sample_ids.values;
  const auto note_row_order = [&](std::string_view reason) {
    reading.note(fmt::format("its {}s are taken in the order of its rows, since {}", entry, reason));
  };
  if (wanted.empty() && !only_count(ids.values)) note_row_order("the samples have no ids to match");
  if (wanted.empty() || wanted == ids.values) return std::nullopt;
  if (wanted.size() == ids.values.size() && only_count(wanted) && only_count(ids.values)) return std::nullopt;
  // pandas numbers rows anew if it is not told otherwise, so such numbers may be no ids at all.
  const auto may_be_new = [](const RowIds& some) { return some.name.empty() && only_count(some.values); };
  if (may_be_new(ids) || may_be_new(sample_ids)) {
    if (std::set(wanted.begin(), wanted.end()) != std::set(ids.values.begin(), ids.values.end())) {
      note_row_order("one file only numbers them");
      return std::nullopt;
    }
    throw Error(
        "its rows have the samples' numbers in another order: call that column 'id' in both files to "
        "match them by it, or remove it to pair them by position");
  }
  reading.note(fmt::format("matched its {}s to the samples by their ids", entry));
  return joined_by_id(ids, sample_ids, entry);
}

std::optional<std::size_t> label_file_ids(const Table& table, std::optional<std::size_t> entries,
                                          const Samples& samples, const Reading& reading) {
  std::optional<std::size_t> found;
  for (std::size_t column = 0; column < table.columns().size(); ++column) {
    if (column == entries) continue;
    const std::string& name = table.columns()[column].name;
    if (!name.empty() && lower_case(name) == lower_case(samples.ids.name)) return column;
    if (holds_ids(table, column, reading)) found = column;
  }
  const bool pair = table.columns().size() == 2 && entries != 0;
  return !found && pair && could_be_ids(table, 0) ? 0 : found;
}

bool starts_with_lone_header(const Table& table, std::size_t samples) {
  if (table.has_header() || table.rows() != samples + 1) return false;
  const std::string top = table.spelling(0, 0);
  if (!table.is_text(0)) return top == "0";
  for (std::size_t row = 1; row < table.rows(); ++row) {
    if (table.spelling(row, 0) == top) return false;
  }
  return true;
}

Labels labels_for(const Samples& samples, const Table& table, const Reading& reading) {
  Labels labels = label_table_labels(samples, table, reading);
  check_label_count(labels.count(), samples.split.count());
  return labels;
}

Labels labels_for(const Samples& samples, const Array& array, const Reading& reading) {
  const std::size_t count = samples.split.count();
  const std::size_t columns = label_columns(array, count);
  if (array.holds_text()) {
    Labels labels;
    for (const std::string& name : array_texts(array)) labels.add(name);
    return labels;
  }
  const std::vector<double> cells = array.values<double>();
  if (columns > 1) {
    const Table table({cells.begin(), cells.end()}, columns);
    if (std::optional<Labels> hot = one_hot_labels(table)) return std::move(*hot);
    std::set<double> firsts;
    for (std::size_t row = 0; row < count; ++row) firsts.insert(cells[row * columns]);
    if (count > 10 && 10 * firsts.size() > 9 * count) return labels_for(samples, table, reading);  // ids
    reading.note(fmt::format("took the first of its {} columns as the labels", columns));  // as in QMNIST
  }
  return numbered_labels(first_column_labels(cells, columns));
}

}  // namespace perceptile
