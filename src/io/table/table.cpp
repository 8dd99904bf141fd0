#include "io/table/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_map>
#include <utility>

#include "io/encoding.hpp"
#include "io/table/cell.hpp"
#include "io/table/columns.hpp"
#include "io/table/stray_rows.hpp"
#include "model/limits.hpp"
#include "perceptile/error.hpp"
#include "util/text.hpp"

namespace perceptile {
namespace {

constexpr float no_number = std::numeric_limits<float>::quiet_NaN();

std::string read_text(Content& content) {
  std::optional<std::string> text = content.all(limits::text_bytes);
  if (text && (text->starts_with("\xFF\xFE") || text->starts_with("\xFE\xFF")))
    text = to_utf8(*text, "UTF-16");
  if (!text || text->size() > UINT32_MAX)
    throw Error(fmt::format("too large: the limit for text is {} GiB", limits::text_gib));
  text->erase(0, text->size() - without_bom(*text).size());
  return std::move(*text);
}

/// Adding 0 turns -0 into 0, so that the two have one digest.
double value_of(std::string_view cell, char mark) {
  const std::optional<double> number = read_number(cell, mark);
  return number && std::abs(*number) <= std::numeric_limits<float>::max() ? *number + 0 : no_number;
}

}  // namespace

Table::Table(Content& content, const Reading& reading, Holds holds) : text_(read_text(content)) {
  const TextLayout layout = find_layout(text_, reading, holds == Holds::labels);
  cutter_ = Cutter(layout.separator);
  has_header_ = !layout.names.empty();
  columns_.resize(layout.columns);
  for (std::size_t column = 0; column < layout.names.size(); ++column)
    columns_[column].name = layout.names[column];
  width_ = layout.columns - (layout.trailing_separator ? 1 : 0);
  stride_bits_ = layout.columns > 64 ? 4 : 0;
  const std::optional<char> told = reading.options->decimal_mark;
  const bool only_names = holds == Holds::labels && reading.groups_wanted;
  if (!only_names) mark_ = told ? *told : find_decimal_mark(text_, layout, decimal_evidence(*this, reading));

  read_rows(layout.start);
  for (width_ = columns_.size();
       width_ > 1 && name(width_ - 1).empty() && is_empty(width_ - 1) && raw(0, width_ - 1).empty();)
    --width_;
  if (holds == Holds::labels) return;

  // scikit-learn and TensorFlow start a file with its counts of rows and of features.
  if (width_ > 1 && name(0) == std::to_string(rows_) && name(1) == std::to_string(width_ - 1)) {
    for (Column& column : columns_) column.name.clear();
    has_header_ = false;
  }
  if (!has_header_ && !reading.options->header_lines && may_start_with_header(*this)) {
    throw Error(
        fmt::format("{} is unlike the other rows, and may be a header or data: give the number of lines "
                    "above the data with --header",
                    row_place(0)));
  }
  const Indices totals = rows_of_totals(*this);
  if (totals.empty()) return;
  reading.note(fmt::format("left out {}, a row of totals{}", row_place(totals[0]),
                           totals.size() > 1 ? fmt::format(", and {} more", totals.size() - 1) : ""));
  remove_rows(totals);
}

Table::Table(const Array& array, std::size_t columns)
    : columns_(columns), width_(columns), cells_(array.values<float>()), array_(&array) {
  rows_ = cells_.size() / columns;
  for (std::size_t at = 0; at < cells_.size(); ++at) {
    if (std::isfinite(cells_[at])) continue;
    ++columns_[at % columns].gaps;
    if (std::isinf(cells_[at]))
      throw Error(fmt::format("{} is not finite: remove it, or check the byte order",
                              place(at / columns, at % columns)));
  }
}

void Table::read_rows(std::size_t start) {
  // Each cell takes two bytes or more unless it is empty. Memory that stays untouched costs nothing.
  cells_.reserve(text_.size() / 2 + columns_.size());
  offsets_.reserve(cells_.capacity() >> stride_bits_);
  const char* const end = text_.data() + text_.size();
  std::uint32_t number = 0;
  for (const char* at = text_.data() + start; at != end;) {
    const char* first = at;
    while (at != end && (*at == ' ' || *at == '\t')) ++at;
    if (Cutter::ends_row(at, end)) {
      if (at != end) ++at;
      continue;
    }
    at = first;
    ++number;
    if (read_row(at)) row_numbers_.push_back(number);
  }
  if (rows_ > limits::samples)
    throw Error(fmt::format("it has more than {} rows, which is the limit", limits::samples));
}

bool Table::read_row(const char*& at) {
  const char* const begin = text_.data();
  const char* const end = begin + text_.size();
  const char* next = at;
  while (!Cutter::ends_row(next, end) && cutter_.cut(next, end).empty()) {
    if (!Cutter::ends_row(next, end)) ++next;
    if (!Cutter::ends_row(next, end)) continue;
    at = next;
    return false;
  }

  const std::size_t width = columns_.size();
  const std::size_t stride_mask = (1U << stride_bits_) - 1;
  cells_.resize(cells_.size() + width);
  float* values = &cells_[rows_ * width];
  std::size_t count = 0;
  bool more = true;
  next = at;
  for (std::size_t column = 0; column < width; ++column) {
    if ((column & stride_mask) == 0) offsets_.push_back(static_cast<std::uint32_t>(next - begin));
    // Most cells are a few digits, and take the short way. A string ends in a null.
    const char* digit = next;
    std::uint32_t whole = 0;
    for (; *digit >= '0' && *digit <= '9'; ++digit) whole = whole * 10 + (*digit - '0');
    if (digit != next && digit - next <= 9 && cutter_.ends_cell(*digit)) {
      values[column] = static_cast<float>(whole);
      next = digit;
    } else {
      const std::string_view cell = cutter_.cut(next, end);
      values[column] = static_cast<float>(value_of(cell, mark_));
      if (std::isnan(values[column])) tally(rows_, column, cell);
    }
    count += more ? 1 : 0;
    more = !Cutter::ends_row(next, end);
    if (more) ++next;
  }
  for (std::size_t column = width; more; ++column) {
    if (!cutter_.cut(next, end).empty()) count = column + 1;
    more = !Cutter::ends_row(next, end);
    if (more) ++next;
  }
  if (count < width_ || count > width) {
    throw Error(fmt::format("{}, which starts {}, has {} cell{} where the other rows have {}{}",
                            row_place(rows_), excerpt(raw(rows_, 0)), count, count == 1 ? "" : "s", width_,
                            rows_ == 0
                                ? "; if it is not data, give the number of lines above the data with --header"
                            : count < width ? ": is it cut off? If it is a footnote, remove it"
                                            : ""));
  }
  at = next;
  ++rows_;
  return true;
}

void Table::tally(std::size_t row, std::size_t column, std::string_view cell) {
  ++(is_gap(cell) ? columns_[column].gaps : columns_[column].words);
  const bool total = cell.find("otal") != std::string_view::npos || cell.ends_with("TOTAL");
  if (total && (rows_saying_total_.empty() || rows_saying_total_.back() != row))
    rows_saying_total_.push_back(row);
}

void Table::remove_rows(const Indices& rows) {
  for (const std::size_t row : rows) {
    for (std::size_t column = 0; column < columns_.size(); ++column) {
      if (std::isnan(at(row, column)))
        --(is_gap(raw(row, column)) ? columns_[column].gaps : columns_[column].words);
    }
  }
  const auto remove_from = [&](auto& items, std::size_t per_row) {
    std::size_t kept = rows.front();
    for (std::size_t row = kept; row < rows_; ++row) {
      if (!std::ranges::binary_search(rows, row))
        std::copy_n(&items[row * per_row], per_row, &items[kept++ * per_row]);
    }
    items.resize(kept * per_row);
  };
  remove_from(cells_, columns_.size());
  remove_from(offsets_, offsets_per_row());
  remove_from(row_numbers_, 1);
  rows_ -= rows.size();
  levels_.clear();
}

void Table::make_first_row_header() {
  for (std::size_t column = 0; column < columns_.size(); ++column)
    columns_[column].name = utf8_name(spelling(0, column));
  has_header_ = true;
  remove_rows({0});
}

std::string_view Table::raw(std::size_t row, std::size_t column) const {
  const char* const end = text_.data() + text_.size();
  const char* at = text_.data() + offsets_[row * offsets_per_row() + (column >> stride_bits_)];
  for (std::size_t skip = column & ((1U << stride_bits_) - 1); skip > 0; --skip) {
    cutter_.cut(at, end);
    if (!Cutter::ends_row(at, end)) ++at;
  }
  return cutter_.cut(at, end);
}

double Table::number(std::size_t row, std::size_t column) const {
  if (!is_array()) return value_of(raw(row, column), mark_);
  if (array_values_.empty()) array_values_ = array_->values<double>();
  return array_values_[row * columns_.size() + column] + 0;
}

std::string Table::spelling(std::size_t row, std::size_t column) const {
  if (!is_array()) return unescaped(raw(row, column));
  const double value = number(row, column);
  if (std::isnan(value)) return "NaN";
  if (value == std::floor(value)) return fmt::format("{:.0f}", value);
  return array_->header().size < sizeof(double) ? fmt::format("{}", static_cast<float>(value))
                                                : fmt::format("{}", value);
}

const Levels& Table::levels(std::size_t column) const {
  const auto [entry, is_new] = levels_.try_emplace(column);
  Levels& levels = entry->second;
  const auto fill = [&](auto key_of) {
    std::unordered_map<decltype(key_of(0)), std::uint32_t> index_of;
    levels.of_row.reserve(rows_);
    for (std::size_t row = 0; row < rows_; ++row) {
      const auto [found, first] = index_of.try_emplace(key_of(row), levels.distinct.size());
      if (first) levels.distinct.push_back({utf8_name(spelling(row, column)), number(row, column), row});
      ++levels.distinct[found->second].count;
      levels.of_row.push_back(found->second);
    }
  };
  if (is_new && is_array()) fill([&](std::size_t row) { return spelling(row, column); });
  if (is_new && !is_array()) fill([&](std::size_t row) { return raw(row, column); });
  return levels;
}

bool Table::is_text(std::size_t column) const {
  const std::size_t words = columns_[column].words;
  const std::size_t filled = rows_ - columns_[column].gaps;
  if (words <= 1 || words == filled) return words > 0 && words == filled;
  std::size_t distinct_numbers = 0;
  std::size_t distinct_words = 0;
  bool whole = true;
  for (const Levels::Level& level : levels(column).distinct) {
    if (std::isnan(level.number) && !is_gap(level.name)) ++distinct_words;
    if (!std::isnan(level.number)) ++distinct_numbers;
    whole &= std::isnan(level.number) || level.number == std::floor(level.number);
  }
  // Codes such as 0, 1, 2 and "3+" are few. A mistake is rare, and seldom comes again.
  if (whole && distinct_numbers <= 12)
    return 4 * words > filled || words >= (20 * words >= filled ? 2 : 5) * distinct_words;
  return distinct_words > 3 && (whole ? 5 : 2) * words > filled;
}

Indices Table::row_numbers() const {
  if (row_numbers_.empty() || row_numbers_.back() == rows_) return {};
  return {row_numbers_.begin(), row_numbers_.end()};
}

std::optional<std::size_t> Table::row_above_empty_line() const {
  for (std::size_t row = 0; row + 1 < rows_; ++row) {
    const std::size_t start = offsets_[row * offsets_per_row()];
    const auto lines = std::string_view(text_).substr(start, offsets_[(row + 1) * offsets_per_row()] - start);
    if (std::ranges::count(lines, '\n') > 1 || std::ranges::count(lines, '\r') > 1) return row;
  }
  return std::nullopt;
}

std::string Table::place(std::size_t column) const {
  return fmt::format("column {}{}", column + 1,
                     name(column).empty() ? "" : fmt::format(" ({})", excerpt(name(column))));
}

std::string Table::row_place(std::size_t row) const {
  return is_array() ? fmt::format("row {}", row + 1) : line_at(text_, offsets_[row * offsets_per_row()]);
}

std::string Table::place(std::size_t row, std::size_t column) const {
  return fmt::format("{}, {}", row_place(row), place(column));
}

void Table::refuse_cell(std::size_t row, std::size_t column, std::string_view advice) const {
  const std::string cell = spelling(row, column);
  if (is_number(cell) && !read_number(cell, mark_)) {
    throw Error(fmt::format("{} holds {}, but the file's decimal mark is '{}'; see --decimal",
                            place(row, column), excerpt(cell), mark_));
  }
  if (is_word(cell) && row == 0 && !has_header_ && columns_[column].words == 1)
    advice = "; if that line is a header, use --header 1";
  if (is_word(cell) && utf8_name(cell) == name(column))
    advice = "; the header comes again there, so remove that line";
  throw Error(fmt::format("{} {}, where a number is needed{}", place(row, column),
                          cell.empty() ? "is empty" : "holds " + excerpt(cell), advice));
}

void Table::refuse_words(std::size_t column, std::string_view advice) const {
  if (columns_[column].words == 0) return;
  for (const Levels::Level& level : levels(column).distinct) {
    if (std::isnan(level.number) && !is_gap(level.name)) refuse_cell(level.first_row, column, advice);
  }
}

void keep_columns(std::vector<float>& cells, std::size_t width, const Indices& kept) {
  std::vector<float> row(kept.size());
  std::size_t filled = 0;
  for (std::size_t first = 0; first < cells.size(); first += width, filled += row.size()) {
    for (std::size_t k = 0; k < row.size(); ++k) row[k] = cells[first + kept[k]];
    std::ranges::copy(row, cells.data() + filled);
  }
  cells.resize(filled);
}

}  // namespace perceptile
