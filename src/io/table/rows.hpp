// Cutting text into rows and cells: RFC 4180, with any separator and any line end.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace perceptile {

/// As in "line 7", for the line of `text` in which `offset` lies.
std::string line_at(std::string_view text, std::size_t offset);

/// A cell's text with its doubled quotes made single.
std::string unescaped(std::string_view cell);

class Cutter {
 public:
  /// A `separator` of ' ' stands for any run of spaces and tabs.
  explicit Cutter(char separator);

  [[nodiscard]] bool ends_cell(char c) const { return ends_cell_[static_cast<unsigned char>(c)]; }
  static bool ends_row(const char* at, const char* end) { return at == end || *at == '\n' || *at == '\r'; }
  /// The cell that starts at `at`, without the spaces and quotes around it. Moves `at` to what ends it.
  std::string_view cut(const char*& at, const char* end) const;

 private:
  std::array<bool, 256> ends_cell_{};
  std::array<bool, 256> pads_{};
};

class Rows {
 public:
  /// Reading begins at the offset `start`.
  Rows(std::string_view text, char separator, std::size_t start)
      : text_(text), cutter_(separator), next_(start) {}

  /// Moves to the next row that has a cell which is not empty.
  bool next();
  [[nodiscard]] std::span<const std::string_view> cells() const { return cells_; }
  /// How many cells there are up to the last one that is not empty.
  [[nodiscard]] std::size_t width() const { return width_; }
  [[nodiscard]] std::size_t start() const { return start_; }

 private:
  std::string_view text_;
  Cutter cutter_;
  std::size_t start_ = 0;
  std::size_t next_;
  std::vector<std::string_view> cells_;
  std::size_t width_ = 0;
};

}  // namespace perceptile
