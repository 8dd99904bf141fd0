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

class Rows {
 public:
  /// A `separator` of ' ' stands for any run of spaces and tabs. Reading begins at the offset `start`.
  Rows(std::string_view text, char separator, std::size_t start);

  /// Moves to the next row that has a cell which is not empty.
  bool next();
  /// Without the spaces and quotes around them.
  [[nodiscard]] std::span<const std::string_view> cells() const { return {cells_.data(), count_}; }
  /// How many cells there are up to the last one that is not empty.
  [[nodiscard]] std::size_t width() const { return width_; }
  [[nodiscard]] std::size_t start() const { return start_; }

 private:
  void cut_row();

  std::string_view text_;
  std::array<bool, 256> ends_cell_{};
  std::array<bool, 256> pads_{};
  std::size_t start_ = 0;
  std::size_t next_;
  std::vector<std::string_view> cells_;
  std::size_t count_ = 0;
  std::size_t width_ = 0;
};

}  // namespace perceptile
