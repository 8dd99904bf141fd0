#include "io/table/label_values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/encoding.hpp"
#include "io/table/cell.hpp"
#include "io/table/columns.hpp"
#include "io/table/features.hpp"
#include "io/table/one_hot.hpp"
#include "perceptile/error.hpp"
#include "util/text.hpp"

namespace perceptile {
namespace {

using Level = Levels::Level;

bool is_whole(double number) { return number == std::floor(number); }

/// 007 keeps its zeros, but 6, 6.0 and 6e0 are all "6".
std::string class_name(const Level& level) {
  std::string name(without_zero_decimals(visible_name(level.name)));
  if (!is_whole(level.number)) return name;
  const bool digits = name.find_first_not_of("0123456789") == std::string::npos;
  return digits && (name.starts_with('0') || name.size() > 15) ? name : fmt::format("{:.0f}", level.number);
}

[[noreturn]] void ask_for_task(const Table& table, std::size_t column, const std::string& holds) {
  throw Error(fmt::format(
      "{} holds {}, which may be classes or amounts: say which with --task classify or --task regress",
      table.place(column), holds));
}

/// Classes are few, or are numbered without holes and come about equally often. Amounts spread out and seldom
/// repeat.
Task task_of(const Table& table, std::size_t column, bool pictures) {
  const std::size_t rows = table.rows();
  const std::vector<Level>& levels = table.levels(column).distinct;
  if (table.is_text(column)) {
    check_holds_no_amounts(table, column, "; save plain numbers for a regression, or use --task classify");
    if (levels.size() < 100 || 10 * levels.size() < 9 * rows) return Task::classify;
    throw Error(
        fmt::format("nearly every row has another label in {}: if those are not ids, use --task classify",
                    table.place(column)));
  }
  std::map<double, std::size_t> count_of;
  std::size_t fractions = 0;
  for (const Level& level : levels) {
    if (std::isnan(level.number)) continue;
    if (level.number >= 1 && level.name.starts_with('0') && is_whole(level.number))
      return Task::classify;  // a code
    count_of[level.number] += level.count;
    fractions += is_whole(level.number) ? 0 : level.count;
  }
  const std::size_t distinct = count_of.size();
  if (fractions > 0 && (20 * fractions > rows || distinct > 20)) return Task::regress;
  for (const Level& level : levels) {
    if (!std::isnan(level.number) && !is_whole(level.number))
      ask_for_task(
          table, column,
          fmt::format("whole numbers, but {} in {}", excerpt(level.name), table.row_place(level.first_row)));
  }
  if (distinct < 8) return Task::classify;

  const double low = count_of.begin()->first;
  const double density = static_cast<double>(distinct) / (count_of.rbegin()->first - low + 1);
  const auto [rarest, commonest] =
      std::ranges::minmax_element(count_of, {}, [](const auto& entry) { return entry.second; });
  const std::string name = lower_case(table.name(column));
  const bool called_classes = is_label_word(name) && name != "target";
  const bool numbered = density >= 0.8 && (low == 0 || low == 1);
  if (distinct <= 20 && (rows >= 2 * distinct || density > 0.3)) return Task::classify;
  if (pictures && (rows >= 3 * distinct || numbered)) return Task::classify;
  if (numbered && rows >= 2 * distinct &&
      (called_classes || (density == 1 && commonest->second <= 3 * rarest->second)))
    return Task::classify;
  if (!pictures && !called_classes && distinct > 20 && rows < 3 * distinct && density < 0.8)
    return Task::regress;
  ask_for_task(table, column, fmt::format("{} different whole numbers in {} rows", distinct, rows));
}

/// R writes NA for a missing value, but among codes such as EU and AS it is one of them.
bool is_na_a_class(const std::vector<Level>& levels, const Reading& reading) {
  if (reading.schema && reading.schema->task)
    return std::ranges::count(reading.schema->class_names, "NA") > 0;
  const auto codes = std::ranges::count_if(levels, [](const Level& level) {
    return level.name.size() == 2 &&
           std::ranges::all_of(level.name, [](char c) { return c >= 'A' && c <= 'Z'; });
  });
  if (2 * (codes - 1) <= std::ssize(levels) - 1) return false;
  reading.note("took the label 'NA' as a class, and not as a missing value");
  return true;
}

/// The class of each level.
std::vector<std::string> class_names(const Table& table, std::size_t column, const Reading& reading) {
  const std::vector<Level>& levels = table.levels(column).distinct;
  const KnownClasses known(reading.schema ? reading.schema->class_names : std::vector<std::string>());
  const bool text = table.is_text(column) || (reading.schema && reading.schema->task &&
                                              may_hold_labels(table, column, *reading.schema));
  if (!text) table.refuse_words(column, "; correct it, or if the labels are elsewhere, use --label-column");
  std::vector<std::string> names;
  for (const Level& level : levels) {
    const bool missing = text ? is_missing(level.name) : is_gap(level.name);
    if (missing && !(level.name == "NA" && is_na_a_class(levels, reading))) {
      throw Error(fmt::format("{} {}, so its label is missing: fill it in or remove the row{}",
                              table.place(level.first_row, column),
                              level.name.empty() ? "is empty" : "holds " + excerpt(level.name),
                              level.name.empty() ? "" : ", or if that is a class, rename it"));
    }
    if (level.name.find_first_of("\r\n") != std::string::npos)
      throw Error(fmt::format("{} holds a label of several lines: is a quote missing?",
                              table.place(level.first_row, column)));
    names.push_back(known.find(class_name(level)).value_or(class_name(level)));
  }

  std::map<std::string, std::size_t> count_of;
  for (std::size_t k = 0; k < levels.size(); ++k) count_of[names[k]] += levels[k].count;
  std::vector<std::string> distinct;
  std::vector<std::string> lone;
  for (const auto& [name, count] : count_of) {
    distinct.push_back(name);
    if (count == 1 && !known.find(name)) lone.push_back(name);
  }
  if (!lone.empty() && table.rows() >= 5 * count_of.size()) {
    reading.note(lone.size() == 1
                     ? fmt::format("only one row has the label {}: is it mistyped?", excerpt(lone[0]))
                     : fmt::format("{} labels, such as {}, have only one row each: are they mistyped, or "
                                   "amounts for --task regress?",
                                   lone.size(), excerpt(lone[0])));
  }
  if (const std::optional<Lookalikes> alike = find_lookalikes(distinct)) {
    throw Error(fmt::format("the labels {} and {} {}: spell them alike, or rename one",
                            excerpt(distinct[alike->first]), excerpt(distinct[alike->second]),
                            alike->difference));
  }
  if (table.rows() >= 20 && distinct.size() == table.rows())
    reading.note(fmt::format("no label comes twice in {}: does it hold ids?", table.place(column)));
  return names;
}

void read_targets(const Table& table, const Indices& columns, const Indices& rows, const Reading& reading,
                  Samples& samples) {
  const std::vector<std::string> known =
      reading.schema ? reading.schema->target_names : std::vector<std::string>();
  if (!known.empty() && known.size() != columns.size())
    throw Error(fmt::format("there are {} targets to predict, but it has {}", known.size(), columns.size()));
  for (std::size_t k = 0; k < columns.size(); ++k) {
    const std::size_t column =
        known.empty() ? columns[k] : column_named(table, columns, known[k]).value_or(columns[k]);
    const std::string unnamed = columns.size() == 1 ? "target" : fmt::format("target {}", k + 1);
    samples.target_names.push_back(!known.empty()               ? known[k]
                                   : table.name(column).empty() ? unnamed
                                                                : table.name(column));
    std::vector<double>& values = samples.split.targets.emplace_back();
    for (const std::size_t row : rows) {
      values.push_back(table.number(row, column));
      if (std::isnan(values.back()))
        table.refuse_cell(row, column, " as a target: correct it, or remove the row");
    }
  }
  samples.split.labels.clear();
}

}  // namespace

void read_label_columns(const Table& table, const Indices& columns, const Indices& rows,
                        const Reading& reading, Samples& samples) {
  const Indices chosen = rows.empty() ? first_indices(table.rows()) : rows;
  std::optional<Task> task = reading.task();
  samples.labels.reset();
  samples.target_names.clear();
  samples.split.targets.clear();
  samples.split.labels.assign(chosen.size(), -1);
  if (columns.size() == 1) {
    if (!task) task = task_of(table, columns[0], !samples.split.is_table());
    if (task == Task::regress) return read_targets(table, columns, chosen, reading, samples);
    const std::vector<std::string> names = class_names(table, columns[0], reading);
    const Levels& levels = table.levels(columns[0]);
    Labels& labels = samples.labels.emplace();
    for (const std::size_t row : chosen) labels.add(names[levels.of_row[row]]);
    return;
  }
  if (const std::optional<Indices> hot = task == Task::regress ? std::nullopt : hot_places(table, columns)) {
    Labels& labels = samples.labels.emplace();
    for (const std::size_t row : chosen) {
      const std::string& name = table.name(columns[(*hot)[row]]);
      labels.add(name.empty() ? std::to_string((*hot)[row]) : name);
    }
    return;
  }
  const auto has_two_values = [&](std::size_t column) { return table.levels(column).distinct.size() <= 2; };
  if (task == Task::classify || (!task && std::ranges::all_of(columns, has_two_values))) {
    throw Error(
        fmt::format("its label columns {} are not one-hot, since a row marks no class or several; for a "
                    "number from each, use --task regress",
                    list_of(table, columns)));
  }
  read_targets(table, columns, chosen, reading, samples);
}

bool may_hold_labels(const Table& table, std::size_t column, const Schema& schema) {
  if (schema.task != Task::classify)
    return !table.is_empty(column) && (!schema.task || !table.is_text(column));
  const KnownClasses known(schema.class_names);
  const bool one_hot = schema.format.label_columns.size() > 1;
  return std::ranges::all_of(table.levels(column).distinct, [&](const Level& level) {
    return one_hot ? read_boolean(level.name).has_value() : known.find(class_name(level)).has_value();
  });
}

}  // namespace perceptile
