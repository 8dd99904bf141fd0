#include "io/table/stray_rows.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "util/text.hpp"

namespace perceptile {
namespace {

/// Whether a cell holds a word that no other row has in that column.
bool is_lone_word(const Table& table, std::size_t row, std::size_t column) {
  if (!std::isnan(table.at(row, column))) return false;
  const std::string word = table.spelling(row, column);
  for (std::size_t other = 0; other < table.rows(); ++other) {
    if (other != row && std::isnan(table.at(other, column)) && table.spelling(other, column) == word)
      return false;
  }
  return true;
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

bool ends_with_sum(const Table& table, std::size_t column) {
  const std::size_t last = table.rows() - 1;
  double sum = 0;
  std::size_t terms = 0;
  for (std::size_t row = 0; row < last; ++row) {
    if (!std::isfinite(table.at(row, column)))
      continue;  // a gap or a word, which a spreadsheet's sum skips too
    sum += table.at(row, column);
    if (table.at(row, column) != 0) ++terms;
  }
  return terms >= 4 && std::abs(table.at(last, column) - sum) <= std::abs(sum) / 1000;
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

bool ends_with_totals(const Table& table) {
  constexpr auto words =
      std::to_array<std::string_view>({"total", "totals", "total:", "grand total", "sum", "average", "mean"});
  const std::size_t last = table.rows() - 1;
  if (last == 0) return false;
  if (std::ranges::count(words, lower_case(table.spelling(last, 0))) > 0) return is_lone_word(table, last, 0);
  std::size_t sums = 0;
  std::size_t others = 0;  // one is allowed, for an id or a label
  for (std::size_t column = 0; column < table.columns().size() && others < 2; ++column) {
    const float cell = table.at(last, column);
    if (std::isfinite(cell) && cell != 0) ++(ends_with_sum(table, column) ? sums : others);
  }
  return sums >= 2 && others < 2;
}

}  // namespace perceptile
