#include "io/table/one_hot.hpp"

#include <algorithm>
#include <vector>

#include "io/table/cell.hpp"

namespace perceptile {
namespace {

std::optional<bool> bit_at(const Table& table, std::size_t row, std::size_t column) {
  if (table.columns()[column].words > 0) return read_boolean(table.spelling(row, column));
  const double number = table.number(row, column);
  return number == 0 || number == 1 ? std::optional(number == 1) : std::nullopt;
}

std::optional<std::size_t> hot_place(const Table& table, std::size_t row,
                                     std::span<const std::size_t> block) {
  std::optional<std::size_t> hot;
  for (std::size_t k = 0; k < block.size(); ++k) {
    const std::optional<bool> bit = bit_at(table, row, block[k]);
    if (!bit || (*bit && hot)) return std::nullopt;
    if (*bit) hot = k;
  }
  return hot;
}

/// Marks the rows in which a column is hot, unless it is no column of bits or one of them is marked already.
bool mark_hot_rows(const Table& table, std::size_t column, std::vector<bool>& marked) {
  Indices hot;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const std::optional<bool> bit = bit_at(table, row, column);
    if (!bit || (*bit && marked[row])) return false;
    if (*bit) hot.push_back(row);
  }
  for (const std::size_t row : hot) marked[row] = true;
  return !hot.empty();
}

}  // namespace

std::optional<Indices> hot_places(const Table& table, const Indices& block) {
  Indices places;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const std::optional<std::size_t> hot = hot_place(table, row, block);
    if (!hot) return std::nullopt;
    places.push_back(*hot);
  }
  return places;
}

Indices one_hot_block_around(const Table& table, const Indices& columns, std::size_t column) {
  for (const bool left_first : {true, false}) {
    std::vector<bool> marked(table.rows());
    auto first = std::ranges::find(columns, column);
    if (first == columns.end() || !mark_hot_rows(table, column, marked)) return {};
    auto end = first + 1;
    for (const bool left : {left_first, !left_first}) {
      while (left && first != columns.begin() && mark_hot_rows(table, first[-1], marked)) --first;
      while (!left && end != columns.end() && mark_hot_rows(table, *end, marked)) ++end;
    }
    // In a few rows, bits complement each other by chance.
    if (std::ranges::count(marked, false) == 0 && table.rows() >= 8) return {first, end};
  }
  return {};
}

Indices one_hot_copy(const Table& table, const Indices& columns, std::size_t labels) {
  const Levels& levels = table.levels(labels);
  const std::size_t classes = levels.distinct.size();
  if (classes < 2 || classes >= columns.size() || table.rows() < 4 * classes) return {};
  for (std::size_t first = 0; first + classes <= columns.size(); ++first) {
    const auto block = std::span(columns).subspan(first, classes);
    Indices place_of;  // of each class, in the order of the levels
    std::size_t row = 0;
    for (; row < table.rows(); ++row) {
      const std::optional<std::size_t> hot = hot_place(table, row, block);
      if (hot && std::ranges::count(place_of, *hot) == 0) place_of.push_back(*hot);
      if (!hot || levels.of_row[row] >= place_of.size() || place_of[levels.of_row[row]] != *hot) break;
    }
    if (row == table.rows()) return {block.begin(), block.end()};
  }
  return {};
}

}  // namespace perceptile
