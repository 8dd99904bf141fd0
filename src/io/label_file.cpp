#include "io/label_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>

#include "io/encoding.hpp"
#include "io/npy.hpp"
#include "io/pairing.hpp"
#include "io/table/columns.hpp"
#include "io/table/label_values.hpp"
#include "io/table/row_ids.hpp"
#include "model/array_samples.hpp"
#include "model/sniff.hpp"
#include "perceptile/error.hpp"

namespace perceptile {
namespace {

/// Smoothed one-hot labels have fractions too, but only two values.
bool holds_targets(const Table& table, const Reading& reading) {
  if (const auto task = reading.task()) return task == Task::regress;
  const auto is_fraction = [](const Levels::Level& level) {
    return std::abs(level.number - std::round(level.number)) > 0;
  };
  const std::vector<Levels::Level>& last = table.levels(table.width() - 1).distinct;
  return last.size() > 2 && std::ranges::any_of(last, is_fraction);
}

Indices label_file_columns(const Table& table, const Samples& samples, const Reading& reading) {
  Indices all = first_indices(table.width());
  if (all.size() == 1) return all;
  const Indices named =
      columns_where(all, [&](std::size_t column) { return is_label_word(table.name(column)); });
  if (!named.empty()) return {named.back()};
  const bool targets = holds_targets(table, reading);
  if (table.is_array() && targets) return all;
  if (table.is_array() && (table.rows() <= 10 || !looks_like_key(table, 0))) {
    reading.note(fmt::format("took the first of its {} columns as the labels", all.size()));  // as in QMNIST
    return {0};
  }
  const std::optional<std::size_t> ids = id_column(table, {}, samples, reading);
  const Indices rest = ids ? excluding(all, {*ids}) : all;
  if (rest.size() == 1 || targets) return rest;
  throw Error(
      fmt::format("it has {} columns, and no header that calls one of them 'label'; for several targets, use "
                  "--task regress",
                  all.size()));
}

void label_from(Table table, const Reading& reading, Samples& samples) {
  const std::size_t count = samples.split.count();
  const auto names_labels = [](const Table::Column& column) { return is_label_word(column.name); };
  if (table.width() > 1 && std::ranges::none_of(table.columns(), names_labels) &&
      !holds_targets(table, reading)) {
    if (const auto hot = one_hot_classes(table.cells(), table.columns().size())) {
      check_label_count(hot->size(), count);
      Labels& labels = samples.labels.emplace();
      for (const std::int32_t place : *hot) labels.add(std::to_string(place));
      return;
    }
  }
  const Indices columns = label_file_columns(table, samples, reading);
  // The further columns of an array such as QMNIST's are no keys.
  const bool keyless = table.is_array() && columns.front() == 0;
  const Indices rows = keyless ? Indices() : pair_rows(table, columns, samples, "label", reading);
  if (rows.empty()) check_label_count(table.rows(), count);
  read_label_columns(table, columns, rows, reading, samples);
}

}  // namespace

void read_label_file(Content& content, const Reading& reading, Samples& samples) {
  const std::size_t count = samples.split.count();
  if (is_plain_text(content.head(sniff_length)))
    return label_from(entry_table(content, count, reading), reading, samples);
  const Array array = read_array(content);
  const std::size_t columns = label_columns(array, count);
  if (!array.holds_text()) return label_from(Table(array, columns), reading, samples);
  if (reading.task() == Task::regress) throw Error("it holds text, and a regression needs numbers");
  Labels& labels = samples.labels.emplace();
  for (const std::string& name : array_texts(array)) labels.add(name);
}

}  // namespace perceptile
