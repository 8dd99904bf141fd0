// How a text file lays out its table: the separator, the lines above the data, and the decimal mark.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "data/reading.hpp"

namespace perceptile {

struct TextLayout {
  char separator = ',';  ///< as Rows takes it
  char decimal_mark = '.';
  std::size_t start = 0;           ///< the offset of the first row of data
  std::vector<std::string> names;  ///< one for each column, or empty without a header
  std::size_t columns = 0;
};

/// Whether a header that says this, in any letter case, names the column of labels.
bool is_label_word(std::string_view name);

/// A file of `labels` may have no numbers, and spaces in its only column. Where two readings are possible,
/// throws an Error that names the flag which settles it.
TextLayout find_layout(std::string_view text, const Reading& reading, bool labels);

}  // namespace perceptile
