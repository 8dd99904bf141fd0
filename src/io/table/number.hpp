// Numbers as people write them.
#pragma once

#include <optional>
#include <string_view>

namespace perceptile {

/// All of `cell` as a finite number whose decimal mark is '.' or ','. Its thousands may be set off by the
/// other of the two, a space or an apostrophe.
std::optional<double> read_number(std::string_view cell, char mark);

inline char other_mark(char mark) { return mark == '.' ? ',' : '.'; }
/// With either mark.
inline bool is_number(std::string_view cell) { return read_number(cell, '.') || read_number(cell, ','); }

}  // namespace perceptile
