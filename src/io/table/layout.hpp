// How a text file lays out its table: the separator, the lines above the data, and the decimal mark.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/reading.hpp"

namespace perceptile {

struct TextLayout {
  char separator = ',';            ///< as Rows takes it
  std::size_t start = 0;           ///< the offset of the first row of data
  std::vector<std::string> names;  ///< one for each column, or empty without a header
  std::size_t columns = 0;
  bool trailing_separator = false;  ///< the last column may be only that, so rows may lack it
};

/// Whether a header that says this, in any letter case, names the column of labels.
bool is_label_word(std::string_view name);

/// A file of `labels` may have no numbers, and spaces in its only column. Where two readings are possible,
/// throws an Error that names the flag which settles it.
TextLayout find_layout(std::string_view text, const Reading& reading, bool labels);

/// How much a column's cells tell of the decimal mark. A name such as "8.4" tells nothing.
enum class Evidence : std::uint8_t { none, weak, strong };

/// `columns` has an entry for each. Weak evidence counts only where there is no strong one. Throws an Error
/// that names --decimal if the mark matters and no cell shows it.
char find_decimal_mark(std::string_view text, const TextLayout& layout, const std::vector<Evidence>& columns);

}  // namespace perceptile
