// Rows and columns, before it is known which column holds the labels and whether the rest are pictures.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/reading.hpp"
#include "io/table/layout.hpp"
#include "io/table/rows.hpp"
#include "model/array.hpp"
#include "model/content.hpp"

namespace perceptile {

/// Places of columns or of rows, from 0.
using Indices = std::vector<std::size_t>;

/// The distinct spellings in a column, in the order in which they first come.
struct Levels {
  struct Level {
    std::string name;  ///< in UTF-8
    double number;     ///< NaN for a word or a gap
    std::size_t first_row;
    std::size_t count = 0;
  };
  std::vector<Level> distinct;
  std::vector<std::uint32_t> of_row;
};

class Table {
 public:
  enum class Holds : std::uint8_t { samples, labels };

  struct Column {
    std::string name;
    std::size_t words = 0;
    std::size_t gaps = 0;
  };

  /// From CSV, or from text with spaces between its cells.
  Table(Content& content, const Reading& reading, Holds holds);
  /// From an array, which must outlive the table.
  Table(const Array& array, std::size_t columns);

  [[nodiscard]] std::size_t rows() const { return rows_; }
  [[nodiscard]] const std::vector<Column>& columns() const { return columns_; }
  /// Without the columns at the end that only trailing separators make.
  [[nodiscard]] std::size_t width() const { return width_; }
  [[nodiscard]] const std::string& name(std::size_t column) const { return columns_[column].name; }
  [[nodiscard]] bool has_header() const { return has_header_; }
  [[nodiscard]] bool is_array() const { return array_ != nullptr; }
  [[nodiscard]] bool is_empty(std::size_t column) const {
    return rows_ > 0 && columns_[column].gaps == rows_;
  }
  /// Whether a column holds names, and not numbers with a few mistakes.
  [[nodiscard]] bool is_text(std::size_t column) const;

  /// Row by row, with NaN for a word or a gap.
  [[nodiscard]] std::span<const float> cells() const { return cells_; }
  [[nodiscard]] float at(std::size_t row, std::size_t column) const {
    return cells_[row * columns_.size() + column];
  }
  /// Moves `cells` out, after which neither it nor `at` may be called.
  [[nodiscard]] std::vector<float> take_cells() { return std::move(cells_); }

  /// A cell with all its digits, or NaN.
  [[nodiscard]] double number(std::size_t row, std::size_t column) const;
  [[nodiscard]] std::string spelling(std::size_t row, std::size_t column) const;
  [[nodiscard]] const Levels& levels(std::size_t column) const;

  /// The number of each row from 1, if a row of totals or of empty cells has left a hole among them.
  [[nodiscard]] Indices row_numbers() const;
  /// The rows that have the word "total" in a cell.
  [[nodiscard]] const Indices& rows_saying_total() const { return rows_saying_total_; }
  /// The first row that has an empty line between it and the next.
  [[nodiscard]] std::optional<std::size_t> row_above_empty_line() const;
  void make_first_row_header();

  /// For messages: "column 3 ('mass')", "line 7", and "line 7, column 3 ('mass')".
  [[nodiscard]] std::string place(std::size_t column) const;
  [[nodiscard]] std::string row_place(std::size_t row) const;
  [[nodiscard]] std::string place(std::size_t row, std::size_t column) const;
  /// Throws an Error that says why the cell is no number.
  [[noreturn]] void refuse_cell(std::size_t row, std::size_t column, std::string_view advice) const;
  /// Does that for the column's first word, if it has one.
  void refuse_words(std::size_t column, std::string_view advice) const;

 private:
  void read_rows(std::size_t start);
  /// Appends a row, and moves `at` to its end. Returns whether it held anything.
  bool read_row(const char*& at);
  void tally(std::size_t row, std::size_t column, std::string_view cell);
  void remove_rows(const Indices& rows);
  [[nodiscard]] std::size_t offsets_per_row() const { return ((columns_.size() - 1) >> stride_bits_) + 1; }
  [[nodiscard]] std::string_view raw(std::size_t row, std::size_t column) const;

  std::vector<Column> columns_;
  std::size_t rows_ = 0;
  std::size_t width_ = 0;
  std::vector<float> cells_;
  bool has_header_ = false;
  mutable std::map<std::size_t, Levels> levels_;

  const Array* array_ = nullptr;
  mutable std::vector<double> array_values_;  ///< read when they are first needed

  std::string text_;
  Cutter cutter_{','};
  char mark_ = '.';
  /// Where cells start in `text_`: all of a narrow table's, and every 16th of a wide one's.
  std::vector<std::uint32_t> offsets_;
  unsigned stride_bits_ = 0;
  std::vector<std::uint32_t> row_numbers_;
  Indices rows_saying_total_;
};

/// Keeps the `kept` columns of each row of `width` cells, in that order.
void keep_columns(std::vector<float>& cells, std::size_t width, const Indices& kept);

}  // namespace perceptile
