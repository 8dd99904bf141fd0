// What the text of one cell stands for.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace perceptile {

/// All of `cell` as a finite number whose decimal mark is '.' or ','. Its thousands may be set off by the
/// other of the two, a space or an apostrophe.
std::optional<double> read_number(std::string_view cell, char mark);
/// With either mark.
inline bool is_number(std::string_view cell) { return read_number(cell, '.') || read_number(cell, ','); }

/// True, yes, T, 1 and their opposites, in any letter case.
std::optional<bool> read_boolean(std::string_view cell);

/// Whether a cell is empty, or is what a program writes for a missing value.
bool is_missing(std::string_view cell);
/// The same among numbers, where words such as "None" cannot be categories.
bool is_gap(std::string_view cell);
inline bool is_word(std::string_view cell) { return !is_gap(cell) && !is_number(cell); }

/// For an amount such as "$1,200" or "12 kg", the text around its number. A code such as "B71" is none.
std::optional<std::string> unit_of(std::string_view cell);
/// Whether it starts as a date or a time of day does.
bool is_date(std::string_view cell);

}  // namespace perceptile
