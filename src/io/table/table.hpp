// Rows and columns, before it is known which column holds the labels and whether the rest are pictures.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/reading.hpp"
#include "io/table/layout.hpp"
#include "model/content.hpp"

namespace perceptile {

class Table {
 public:
  enum class Holds : std::uint8_t { samples, labels };

  struct Column {
    std::string name;
    std::size_t words = 0;   ///< cells with something other than a number
    std::size_t blanks = 0;  ///< cells with nothing
  };

  /// From CSV, or from text with spaces between its cells.
  Table(Content& content, const Reading& reading, Holds holds);
  /// From an array's values.
  Table(std::vector<float> cells, std::size_t columns);

  [[nodiscard]] std::size_t rows() const { return cells_.size() / columns_.size(); }
  [[nodiscard]] const std::vector<Column>& columns() const { return columns_; }
  [[nodiscard]] bool has_header() const { return has_header_; }
  /// Row by row. A cell that holds no number is not finite.
  [[nodiscard]] std::span<const float> cells() const { return cells_; }
  [[nodiscard]] float at(std::size_t row, std::size_t column) const {
    return cells_[row * columns_.size() + column];
  }
  /// A cell as the file spells it. This reads its row again.
  [[nodiscard]] std::string spelling(std::size_t row, std::size_t column) const;
  /// All the cells of a row of text.
  [[nodiscard]] std::vector<std::string> spellings(std::size_t row) const;
  /// Whether the cells were numbers from the start, so that a spelling has only a float's digits.
  [[nodiscard]] bool is_array() const { return row_starts_.empty(); }
  /// The first row that has an empty line between it and the next.
  [[nodiscard]] std::optional<std::size_t> row_above_empty_line() const;
  /// Whether a column holds names, and not numbers with a few mistakes.
  [[nodiscard]] bool is_text(std::size_t column) const;

  /// For messages: "column 3 ('mass')", and "line 7, column 3 ('mass')".
  [[nodiscard]] std::string place(std::size_t column) const;
  [[nodiscard]] std::string place(std::size_t row, std::size_t column) const;

  /// The cells of the `kept` columns, which are in rising order, row by row.
  [[nodiscard]] std::vector<float> take(std::span<const std::size_t> kept) &&;

 private:
  std::vector<Evidence> weigh_columns(const TextLayout& layout, const Reading& reading, Holds holds);
  /// A number with the other decimal mark is refused in a column of strong evidence, and is a word elsewhere.
  void read_cells(const TextLayout& layout, char mark, const std::vector<Evidence>& evidence);
  void check_first_and_last_row(const Reading& reading);
  void tally();

  std::vector<Column> columns_;
  std::vector<float> cells_;
  bool has_header_ = false;
  std::string text_;
  char separator_ = ',';
  std::vector<std::size_t> row_starts_;  ///< in `text_`; none for an array
};

}  // namespace perceptile
