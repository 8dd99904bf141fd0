#include "io/table/features.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "io/encoding.hpp"
#include "io/labels.hpp"
#include "io/table/categories.hpp"
#include "io/table/cell.hpp"
#include "io/table/rows.hpp"
#include "perceptile/error.hpp"

namespace perceptile {
namespace {

using Level = Levels::Level;
constexpr float gap = std::numeric_limits<float>::quiet_NaN();
/// Fewer rows than this may all be unusual by chance.
constexpr std::size_t few_rows = 10;

/// One column of row-major cells.
struct Strip {
  float* first;
  std::size_t stride;
  float& operator[](std::size_t row) const { return first[row * stride]; }
};

std::size_t numbers_in_list(std::string cell) {
  std::ranges::replace_if(
      cell, [](char c) { return std::string_view(",;[]\r\n").find(c) != std::string_view::npos; }, ' ');
  Rows items(cell, ' ', 0);
  return items.next() && std::ranges::all_of(items.cells().first(items.width()), is_number) ? items.width()
                                                                                            : 0;
}

/// Single letters are booleans only as the pair T and F, or Y and N: an F may also be a sex or a grade.
bool holds_booleans(const Levels& levels) {
  std::set<char> letters;
  for (const Level& level : levels.distinct) {
    if (!is_missing(level.name) && !read_boolean(level.name)) return false;
    if (level.name.size() == 1 && level.name[0] >= 'A')
      letters.insert(static_cast<char>(level.name[0] | ' '));
  }
  return letters.empty() || letters == std::set{'f', 't'} || letters == std::set{'n', 'y'};
}

/// `strange` are the column's spellings for which the feature has no input.
void check_categories(const Table& table, std::size_t column, const Feature& feature,
                      const std::vector<const Level*>& strange, const Reading& reading) {
  // A labelled file may be the training file, which has rare categories of its own.
  const auto is_rare = [&](const Level* level) {
    return reading.labels_wanted && level->count < 5 && 200 * level->count < table.rows();
  };
  if (std::ranges::all_of(strange, is_rare)) return;
  std::size_t rows = 0;
  for (const Level* level : strange) rows += level->count;
  const Table::Column& cells = table.columns()[column];
  const bool coded = cells.words == 0 && rows >= few_rows && 2 * rows > table.rows() - cells.gaps &&
                     std::ranges::none_of(feature.categories, is_number);
  if (coded && !reading.options->extrapolate) {
    throw Error(fmt::format(
        "{} holds numbers, but the model takes names such as {}: save the names, or go on with --extrapolate",
        table.place(column), excerpt(feature.categories[0])));
  }
  reading.note(
      fmt::format("in {} of its rows, {} has a category that was rare or absent in training, such as {}",
                  rows, table.place(column), excerpt(strange[0]->name)));
}

/// Spellings that differ only in spaces, letter case or zero decimals are one category, under the name that
/// the feature has for it.
std::vector<std::string> read_categories(const Table& table, std::size_t column, const Feature* feature,
                                         Strip cells, const Reading& reading) {
  const Levels& levels = table.levels(column);
  const bool booleans = feature != nullptr ? are_truths(feature->categories) : holds_booleans(levels);
  std::vector<std::string> keys;
  std::map<std::string, std::string> name_of;
  for (const Level& level : levels.distinct) {
    const auto [name, key] = spelling_of(level.name, booleans);
    keys.push_back(key);
    if (keys.back().empty()) continue;
    std::string& chosen = name_of.try_emplace(keys.back(), name).first->second;
    chosen = std::min(chosen, name);
  }
  std::set<std::string> known;
  for (const std::string& name : feature != nullptr ? feature->categories : std::vector<std::string>()) {
    known.insert(name_key(name));
    if (const auto found = name_of.find(name_key(name)); found != name_of.end()) found->second = name;
  }

  std::vector<std::string> categories;
  std::map<std::string, float> index_of{{"", gap}};
  for (const auto& [key, name] : name_of) {
    index_of[key] = static_cast<float>(categories.size());
    categories.push_back(name);
  }
  std::vector<float> cell_of;
  std::vector<const Level*> strange;
  for (std::size_t k = 0; k < keys.size(); ++k) {
    cell_of.push_back(index_of[keys[k]]);
    if (!keys[k].empty() && !known.contains(keys[k])) strange.push_back(&levels.distinct[k]);
  }
  for (std::size_t row = 0; row < table.rows(); ++row) cells[row] = cell_of[levels.of_row[row]];
  if (feature != nullptr) check_categories(table, column, *feature, strange, reading);
  return categories;
}

/// A feature that was saved as 0 and 1 may come again as False and True.
void read_words_as_bits(const Table& table, std::size_t column, const Feature* feature, Strip cells) {
  const Levels& levels = table.levels(column);
  const auto is_bit = [](const Level& level) { return is_gap(level.name) || read_boolean(level.name); };
  if (feature == nullptr || feature->mean < 0 || feature->mean > 1 ||
      !std::ranges::all_of(levels.distinct, is_bit)) {
    table.refuse_words(column, feature != nullptr
                                   ? "; correct it, or leave it empty"
                                   : "; correct it, leave it empty, or leave the column out with --ignore");
  }
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const std::optional<bool> bit = read_boolean(levels.distinct[levels.of_row[row]].name);
    cells[row] = bit ? static_cast<float>(*bit) : gap;
  }
}

/// Counts the cells from the lowest of them, if rounding to fp32 would blur the differences among them.
double keep_digits(const Table& table, std::size_t column, Strip cells, bool even_if_constant) {
  std::vector<double> values(table.rows());
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  double error = 0;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    values[row] = table.number(row, column);
    low = std::fmin(low, values[row]);
    high = std::fmax(high, values[row]);
    error = std::fmax(error, std::abs(values[row] - cells[row]));
  }
  if (error <= (high - low) * 1e-5 || (high == low && !even_if_constant)) return 0;
  for (std::size_t row = 0; row < table.rows(); ++row) cells[row] = static_cast<float>(values[row] - low);
  return low;
}

/// Whether each column's values are large beside their spread.
std::vector<bool> have_large_offsets(const std::vector<float>& cells, std::size_t width) {
  std::vector<float> low(width, HUGE_VALF);
  std::vector<float> high(width, -HUGE_VALF);
  for (std::size_t first = 0; first < cells.size(); first += width) {
    for (std::size_t k = 0; k < width; ++k) {
      low[k] = std::min(low[k], cells[first + k]);  // which passes over NaN
      high[k] = std::max(high[k], cells[first + k]);
    }
  }
  std::vector<bool> large(width);
  for (std::size_t k = 0; k < width; ++k)
    large[k] = low[k] <= high[k] && std::abs(low[k]) > 128 * (high[k] - low[k]);
  return large;
}

/// A net answers for rows in other units too, and with confidence.
void check_scale(const Table& table, const Indices& columns, const std::vector<float>& cells,
                 const std::vector<Column>& kinds, const Reading& reading, const Schema& schema) {
  const double far = table.rows() < few_rows ? 6 : 4;  // deviations
  const auto distance = [&](std::size_t row, std::size_t k) {
    const Feature& feature = schema.features[k];
    if (!feature.categories.empty()) return double{gap};
    return std::abs(kinds[k].origin + cells[row * columns.size() + k] - feature.mean) / feature.deviation;
  };
  Indices far_rows;
  std::vector<std::size_t> far_cells(columns.size());
  for (std::size_t row = 0; row < table.rows(); ++row) {
    std::size_t numbers = 0;
    std::size_t outside = 0;
    for (std::size_t k = 0; k < columns.size(); ++k) {
      const double deviations = distance(row, k);
      numbers += std::isnan(deviations) ? 0 : 1;
      if (!(deviations > far)) continue;
      ++outside;
      ++far_cells[k];
    }
    if (2 * outside > numbers || (numbers >= 4 && 2 * outside == numbers)) far_rows.push_back(row);
  }
  const bool most_rows = 2 * far_rows.size() > table.rows();
  if (const std::size_t k = std::ranges::max_element(far_cells) - far_cells.begin();
      !most_rows && 2 * far_cells[k] > table.rows()) {
    reading.note(
        fmt::format("in {} of its {} rows, {} lies far from the training mean of {:.4g}: check its unit",
                    far_cells[k], table.rows(), table.place(columns[k]), schema.features[k].mean));
  }
  if (far_rows.empty()) return;
  const std::size_t row = far_rows[0];
  std::size_t k = 0;
  while (!(distance(row, k) > far)) ++k;
  const std::string cause = fmt::format(
      "in {} of its {} rows, most features lie far from the training data: {} holds {}, which is {:.0f} "
      "deviations from the mean of {:.4g}",
      far_rows.size(), table.rows(), table.place(row, columns[k]), table.spelling(row, columns[k]),
      distance(row, k), schema.features[k].mean);
  if (most_rows && !reading.options->extrapolate)
    throw Error(cause + "; check the units and the order of the columns, or go on with --extrapolate");
  reading.note(cause);
}

}  // namespace

bool is_free_text(const Table& table, std::size_t column) {
  const std::vector<Level>& distinct = table.levels(column).distinct;
  const std::size_t filled = table.rows() - table.columns()[column].gaps;
  const auto dates = std::ranges::count_if(distinct, is_date, &Level::name);
  return 2 * dates > std::ssize(distinct) ||
         (distinct.size() >= 5 && 10 * distinct.size() >= 7 * table.rows()) ||
         (filled >= 20 && 20 * distinct.size() >= 19 * filled);
}

void check_holds_no_amounts(const Table& table, std::size_t column, std::string_view advice) {
  const std::vector<Level>& distinct = table.levels(column).distinct;
  if (const std::size_t count = numbers_in_list(distinct[0].name); count >= 8) {
    throw Error(
        fmt::format("{} holds a list of {} numbers: give each number a column of its own, or leave the "
                    "column out with --ignore",
                    table.place(0, column), count));
  }
  std::set<std::string> units;
  std::size_t amounts = 0;
  for (const Level& level : distinct) {
    const std::optional<std::string> unit = unit_of(level.name);
    if (unit && units.size() <= 4) units.insert(*unit);
    amounts += unit || is_gap(level.name) ? 1 : 0;
  }
  // Bins such as "2 years" or "9th" are categories.
  const auto is_worded = [](const std::string& unit) {
    return !unit.empty() && unit.back() >= 'a' && unit.back() <= 'z';
  };
  const std::size_t max_bins = std::ranges::any_of(units, is_worded) ? 20 : 10;
  if (units.size() <= 4 && 10 * amounts >= 9 * distinct.size() &&
      (distinct.size() > max_bins || is_free_text(table, column)))
    table.refuse_words(column, advice);
}

Split feature_split(const Table& table, const Indices& columns, std::vector<float> cells,
                    const Reading& reading) {
  const Schema* schema = reading.schema && reading.schema->table ? &*reading.schema : nullptr;
  // A model that does not know its format was trained on cells as fp32 rounds them.
  const bool offsets = schema == nullptr || schema->format.columns > 0;
  const std::vector<bool> large = have_large_offsets(cells, columns.size());
  std::vector<std::string> names;
  std::vector<Column> kinds(columns.size());
  bool plain = true;
  for (std::size_t k = 0; k < columns.size(); ++k) {
    const std::size_t column = columns[k];
    const Feature* feature = schema != nullptr ? &schema->features[k] : nullptr;
    const Strip strip{&cells[k], columns.size()};
    names.push_back(feature != nullptr ? feature->name : table.name(column));
    if (feature != nullptr ? !feature->categories.empty() : table.is_text(column)) {
      kinds[k].categories = read_categories(table, column, feature, strip, reading);
      plain = false;
    } else if (table.columns()[column].words > 0) {
      read_words_as_bits(table, column, feature, strip);
    } else if (offsets && large[k]) {
      kinds[k].origin = keep_digits(table, column, strip, schema != nullptr);
    }
    if (feature != nullptr && !feature->marks_gaps && 2 * table.columns()[column].gaps > table.rows())
      reading.note(fmt::format("{} is mostly gaps, and had none in training", table.place(column)));
    plain &= kinds[k].origin == 0 && table.columns()[column].gaps == 0;
  }
  if (schema != nullptr) check_scale(table, columns, cells, kinds, reading, *schema);
  cells.shrink_to_fit();
  return {.height = 1,
          .width = static_cast<int>(columns.size()),
          .pixels = std::move(cells),
          .labels = std::vector<std::int32_t>(table.rows(), -1),
          .feature_names = std::move(names),
          .columns = plain ? std::vector<Column>() : std::move(kinds)};
}

}  // namespace perceptile
