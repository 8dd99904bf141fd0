#include "io/table/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <string_view>
#include <utility>

#include "io/encoding.hpp"
#include "io/table/group_column.hpp"
#include "io/table/label_column.hpp"
#include "io/table/number.hpp"
#include "io/table/rows.hpp"
#include "io/table/stray_rows.hpp"
#include "model/limits.hpp"
#include "perceptile/error.hpp"
#include "util/text.hpp"

namespace perceptile {
namespace {

constexpr float word_cell = std::numeric_limits<float>::quiet_NaN();
constexpr float blank_cell = std::numeric_limits<float>::infinity();

std::string read_text(Content& content) {
  std::optional<std::string> text = content.all(limits::text_bytes);
  if (!text) throw Error(fmt::format("too large: the limit for text is {} GiB", limits::text_gib));
  if (text->starts_with("\xFF\xFE") || text->starts_with("\xFE\xFF")) return to_utf8(*text, "UTF-16");
  text->erase(0, text->size() - without_bom(*text).size());
  return std::move(*text);
}

/// Nearly every cell of a picture is up to three digits, and takes the short way.
float read_cell(std::string_view cell, char mark) {
  if (cell.empty()) return blank_cell;
  if (cell.size() <= 3) {
    int whole = 0;
    bool digits = true;
    for (const char c : cell) {
      digits &= c >= '0' && c <= '9';
      whole = whole * 10 + (c - '0');
    }
    if (digits) return static_cast<float>(whole);
  }
  const std::optional<double> number = read_number(cell, mark);
  // Adding 0 turns -0 into 0, so that the two have one digest.
  return number && std::abs(*number) <= std::numeric_limits<float>::max() ? static_cast<float>(*number) + 0
                                                                          : word_cell;
}

}  // namespace

Table::Table(Content& content, const Reading& reading, Holds holds) : text_(read_text(content)) {
  const TextLayout layout = find_layout(text_, reading, holds == Holds::labels);
  separator_ = layout.separator;
  has_header_ = !layout.names.empty();
  columns_.resize(layout.columns);
  for (std::size_t column = 0; column < layout.names.size(); ++column)
    columns_[column].name = layout.names[column];

  const std::vector<Evidence> evidence = weigh_columns(layout, reading, holds);
  const std::optional<char> told = reading.options->decimal_mark;
  read_cells(layout, told ? *told : find_decimal_mark(text_, layout, evidence), evidence);
  if (holds == Holds::samples) check_first_and_last_row(reading);
  tally();
}

std::vector<Evidence> Table::weigh_columns(const TextLayout& layout, const Reading& reading, Holds holds) {
  std::vector<Evidence> evidence(columns_.size(), Evidence::none);
  if (holds == Holds::labels && reading.groups_wanted) return evidence;  // a file of groups has only names
  std::optional<std::size_t> groups;
  if (!reading.options->group_column.empty() && reading.options->groups.empty()) {
    read_cells(layout, '.', evidence);  // to see which columns are empty or hold text
    tally();
    groups = find_group_column(*this, reading);
  }
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    if (column != groups)
      evidence[column] = is_spare_column(*this, column, reading) ? Evidence::weak : Evidence::strong;
  }
  return evidence;
}

void Table::read_cells(const TextLayout& layout, char mark, const std::vector<Evidence>& evidence) {
  const std::size_t width = layout.columns;
  cells_.clear();
  row_starts_.clear();
  // Each cell takes two bytes or more unless it is empty. Memory that stays untouched costs nothing.
  cells_.reserve(text_.size() / 2 + 1);
  for (Rows rows(text_, separator_, layout.start); rows.next();) {
    const std::span<const std::string_view> row = rows.cells();
    if (row.size() < width || rows.width() > width) {
      throw Error(fmt::format(
          "{}, which starts {}, has {}{} where the other rows have {}{}", line_at(text_, rows.start()),
          excerpt(row[0]), rows.width(), rows.width() == 1 ? " cell" : " cells", width,
          row_starts_.empty()  ? "; if it is not data, give the number of lines above the data with --header"
          : row.size() < width ? ": is it cut off?"
                               : ""));
    }
    row_starts_.push_back(rows.start());
    cells_.resize(cells_.size() + width);
    float* values = &cells_[cells_.size() - width];
    for (std::size_t column = 0; column < width; ++column) {
      values[column] = read_cell(row[column], mark);
      if (std::isnan(values[column]) && evidence[column] == Evidence::strong &&
          !read_number(row[column], mark) && is_number(row[column])) {
        throw Error(fmt::format("{} holds {}, but the file's decimal mark is '{}'; see --decimal",
                                place(row_starts_.size() - 1, column), excerpt(row[column]), mark));
      }
    }
  }
  if (rows() > limits::samples)
    throw Error(fmt::format("it has more than {} rows, which is the limit", limits::samples));
}

Table::Table(std::vector<float> cells, std::size_t columns) : columns_(columns), cells_(std::move(cells)) {
  const auto bad = std::ranges::find_if(cells_, [](float cell) { return !std::isfinite(cell); });
  if (bad != cells_.end()) {
    const std::size_t at = bad - cells_.begin();
    throw Error(fmt::format("{} is not finite: remove it, or check the byte order",
                            place(at / columns, at % columns)));
  }
}

void Table::check_first_and_last_row(const Reading& reading) {
  if (!has_header_ && !reading.options->header_lines && may_start_with_header(*this)) {
    throw Error(
        fmt::format("{} is unlike the other rows, and may be a header or data: give the number of lines "
                    "above the data with --header",
                    line_at(text_, row_starts_.front())));
  }
  if (!ends_with_totals(*this)) return;
  reading.note(fmt::format("left out {}, a row of totals", line_at(text_, row_starts_.back())));
  row_starts_.pop_back();
  cells_.resize(cells_.size() - columns_.size());
}

void Table::tally() {
  for (Column& column : columns_) column.words = column.blanks = 0;
  for (std::size_t at = 0; at < cells_.size(); ++at) {
    if (std::isfinite(cells_[at])) continue;
    Column& column = columns_[at % columns_.size()];
    ++(std::isnan(cells_[at]) ? column.words : column.blanks);
  }
}

std::string Table::spelling(std::size_t row, std::size_t column) const {
  if (is_array()) {
    std::array<char, 64> text{};
    return {
        text.data(),
        std::to_chars(text.data(), text.data() + text.size(), at(row, column), std::chars_format::fixed).ptr};
  }
  Rows rows(text_, separator_, row_starts_[row]);
  rows.next();
  return unescaped(rows.cells()[column]);
}

std::vector<std::string> Table::spellings(std::size_t row) const {
  Rows rows(text_, separator_, row_starts_[row]);
  rows.next();
  std::vector<std::string> cells;
  for (const std::string_view cell : rows.cells().first(columns_.size())) cells.push_back(unescaped(cell));
  return cells;
}

std::optional<std::size_t> Table::row_above_empty_line() const {
  for (std::size_t row = 0; row + 1 < row_starts_.size(); ++row) {
    const auto lines =
        std::string_view(text_).substr(row_starts_[row], row_starts_[row + 1] - row_starts_[row]);
    if (std::ranges::count(lines, '\n') > 1 || std::ranges::count(lines, '\r') > 1) return row;
  }
  return std::nullopt;
}

bool Table::is_text(std::size_t column) const {
  const Column& cells = columns_[column];
  const std::size_t filled = rows() - cells.blanks;
  return cells.words > 1 ? cells.words * 4 > filled : cells.words == 1 && filled == 1;
}

std::string Table::place(std::size_t column) const {
  const std::string& name = columns_[column].name;
  return fmt::format("column {}{}", column + 1, name.empty() ? "" : fmt::format(" ({})", excerpt(name)));
}

std::string Table::place(std::size_t row, std::size_t column) const {
  return fmt::format("{}, {}", is_array() ? fmt::format("row {}", row + 1) : line_at(text_, row_starts_[row]),
                     place(column));
}

std::vector<float> Table::take(std::span<const std::size_t> kept) && {
  std::string().swap(text_);
  std::size_t filled = 0;
  for (std::size_t first = 0; first < cells_.size(); first += columns_.size()) {
    for (const std::size_t column : kept) cells_[filled++] = cells_[first + column];
  }
  cells_.resize(filled);
  return std::move(cells_);
}

}  // namespace perceptile
