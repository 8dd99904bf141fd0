#include "io/table/stray_rows.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/table/cell.hpp"
#include "io/table/columns.hpp"
#include "util/text.hpp"

namespace perceptile {
namespace {

/// Whether a cell holds a word that no other row has in that column.
bool is_lone_word(const Table& table, std::size_t row, std::size_t column) {
  if (!std::isnan(table.at(row, column)) || is_gap(table.spelling(row, column))) return false;
  const Levels& levels = table.levels(column);
  return levels.distinct[levels.of_row[row]].count == 1;
}

bool has_even_steps(const Table& table, std::size_t row, const std::vector<std::size_t>& columns) {
  const auto step_to = [&](std::size_t k) {
    return table.at(row, columns[k]) - table.at(row, columns[k - 1]);
  };
  for (std::size_t k = 2; k < columns.size(); ++k) {
    if (!(std::abs(step_to(k) - step_to(1)) <= std::abs(step_to(1)) / 1000)) return false;
  }
  return true;
}

/// Whether the first row is further from the others than they are from each other.
bool starts_far_off(const Table& table, std::size_t column) {
  float low = HUGE_VALF;
  float high = -HUGE_VALF;
  for (std::size_t row = 1; row < table.rows(); ++row) {
    if (!std::isfinite(table.at(row, column))) continue;
    low = std::min(low, table.at(row, column));
    high = std::max(high, table.at(row, column));
  }
  return table.at(0, column) - high > high - low || low - table.at(0, column) > high - low;
}

/// How the numbers of a row, other than 0, compare with the rows from `first` to before `end`.
struct Summary {
  std::size_t sums = 0;
  std::size_t means = 0;
  std::size_t numbers = 0;

  Summary(const Table& table, std::size_t row, std::size_t first, std::size_t end, const Indices& skipped,
          std::size_t min_terms) {
    std::vector<double> sum(table.width());
    std::vector<std::size_t> filled(table.width());
    std::vector<std::size_t> terms(table.width());
    const Indices columns = columns_where(first_indices(table.width()), [&](std::size_t column) {
      return std::abs(table.at(row, column)) > 0;
    });
    const std::span checked = std::span(columns).first(std::min<std::size_t>(columns.size(), 16));
    for (std::size_t other = first; other < end; ++other) {
      if (other == row || std::ranges::binary_search(skipped, other)) continue;
      for (const std::size_t column : checked) {
        const float cell = table.at(other, column);
        if (std::isnan(cell)) continue;  // a spreadsheet's sum skips it too
        sum[column] += cell;
        ++filled[column];
        if (cell != 0) ++terms[column];
      }
    }
    for (const std::size_t column : checked) {
      ++numbers;
      if (terms[column] < min_terms) continue;
      const double mean = sum[column] / static_cast<double>(filled[column]);
      if (std::abs(table.at(row, column) - sum[column]) <= std::abs(sum[column]) / 1000) ++sums;
      if (std::abs(table.at(row, column) - mean) <= std::abs(mean) / 50) ++means;
    }
  }
};

/// Whether `row` sums up the first `end` rows. `skipped` are other totals among them.
bool is_summary(const Table& table, std::size_t row, std::size_t end, const Indices& skipped) {
  constexpr auto total_words =
      std::to_array<std::string_view>({"total", "totals", "grand total", "gesamt", "summe"});
  constexpr auto other_words = std::to_array<std::string_view>({"sum", "all", "average", "avg", "mean"});
  const Summary summary(table, row, 0, end, skipped, 4);
  bool gaps = false;
  bool shares_a_word = false;
  for (std::size_t column = 0; column < table.width(); ++column) {
    if (!std::isnan(table.at(row, column))) continue;
    std::string word = lower_case(table.spelling(row, column));
    if (word.ends_with(':')) word.pop_back();
    gaps |= word.empty();
    const bool total = std::ranges::count(total_words, word) > 0;
    const bool other = std::ranges::count(other_words, word) > 0;
    const bool among_numbers = !table.is_text(column);
    if ((total || other || (among_numbers && column == 0)) && is_lone_word(table, row, column)) {
      // A name or a rare category may be such a word too, so its place or the numbers have to agree.
      if (((total || other) && among_numbers) || (total && column == 0) ||
          2 * (summary.sums + summary.means) > summary.numbers)
        return true;
    } else if (summary.sums > 0 && !is_gap(word) && !is_lone_word(table, row, column)) {
      shares_a_word = true;
    }
  }
  if (shares_a_word) return false;
  // One number may be an id or a label.
  return summary.sums >= 2 ? summary.sums + 1 >= summary.numbers
                           : gaps && summary.sums == 1 && summary.numbers == 1;
}

/// The rows that say "total", if each sums up those since the one before, or all the others.
Indices subtotals(const Table& table) {
  const Indices& rows = table.rows_saying_total();
  if (3 * rows.size() > table.rows()) return {};
  for (std::size_t k = 0; k < rows.size(); ++k) {
    const auto sums_up = [&](std::size_t first, std::size_t end) {
      const Summary summary(table, rows[k], first, end, rows, 2);
      return 2 * summary.sums > summary.numbers;
    };
    if (sums_up(k == 0 ? 0 : rows[k - 1] + 1, rows[k])) continue;
    if ((k > 0 && k + 1 < rows.size()) || !sums_up(0, table.rows())) return {};
  }
  return rows;
}

/// The rows of pandas's `describe()`, if they end the table.
Indices description_rows(const Table& table) {
  constexpr auto names =
      std::to_array<std::string_view>({"count", "mean", "std", "min", "25%", "50%", "75%", "max"});
  if (table.rows() <= names.size()) return {};
  Indices rows;
  for (const std::string_view name : names) {
    rows.push_back(table.rows() - names.size() + rows.size());
    if (table.spelling(rows.back(), 0) != name) return {};
  }
  return rows;
}

}  // namespace

bool may_start_with_header(const Table& table) {
  std::vector<std::size_t> columns;
  std::vector<float> numbers;
  for (std::size_t column = 0; column < table.columns().size(); ++column) {
    if (!std::isfinite(table.at(0, column))) continue;
    columns.push_back(column);
    numbers.push_back(table.at(0, column));
  }
  const bool rising = std::ranges::adjacent_find(numbers, std::greater_equal()) == numbers.end();
  const bool falling = std::ranges::adjacent_find(numbers, std::less_equal()) == numbers.end();
  if (numbers.size() < 2 || table.rows() < 2 || !(rising || falling)) return false;

  if (numbers.size() >= 3 && has_even_steps(table, 0, columns) && !has_even_steps(table, 1, columns)) {
    if (numbers.size() >= 6 || is_lone_word(table, 0, 0) ||
        is_lone_word(table, 0, table.columns().size() - 1))
      return true;
  }
  const auto is_far = [&](std::size_t column) { return starts_far_off(table, column); };
  return table.rows() > 10 && 2 * std::ranges::count_if(columns, is_far) > std::ssize(columns);
}

Indices rows_of_totals(const Table& table) {
  if (Indices described = description_rows(table); !described.empty()) return described;
  Indices totals = subtotals(table);
  // A total and a mean may follow each other, so the earliest such row decides where the data ends.
  constexpr std::size_t max_rows = 3;
  for (std::size_t end = std::max(table.rows(), max_rows + 1) - max_rows; end < table.rows(); ++end) {
    const Indices last = first_indices(table.rows() - end);
    const auto sums_up = [&](std::size_t k) {
      return std::ranges::binary_search(totals, end + k) || is_summary(table, end + k, end, totals);
    };
    if (!std::ranges::all_of(last, sums_up)) continue;
    std::erase_if(totals, [&](std::size_t row) { return row >= end; });
    for (const std::size_t k : last) totals.push_back(end + k);
    break;
  }
  return totals;
}

}  // namespace perceptile
