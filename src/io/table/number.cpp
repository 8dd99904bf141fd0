#include "io/table/number.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string>

namespace perceptile {
namespace {

std::optional<double> read_plain_number(std::string_view text) {
  double value = 0;
  const char* first = text.data();
  const auto [end, error] = std::from_chars(first, first + text.size(), value);
  if (error != std::errc{} || end != first + text.size() || !std::isfinite(value)) return std::nullopt;
  return value;
}

std::size_t leading_digits(std::string_view text) {
  return std::min(text.find_first_not_of("0123456789"), text.size());
}

/// The length of the sign between thousands that `text` starts with, or 0.
std::size_t grouping_length(std::string_view text, char mark) {
  // The last three are no-break spaces: two in UTF-8, and Windows-1252's.
  for (const std::string_view sign :
       {mark == '.' ? "," : ".", " ", "'", "\xC2\xA0", "\xE2\x80\xAF", "\xA0"}) {
    if (text.starts_with(sign)) return sign.size();
  }
  return 0;
}

}  // namespace

std::optional<double> read_number(std::string_view cell, char mark) {
  if (cell.starts_with('+') && !cell.starts_with("+-")) cell.remove_prefix(1);
  if (cell.empty() || cell.ends_with(',')) return std::nullopt;
  if (mark == '.') {
    if (const std::optional<double> value = read_plain_number(cell)) return value;
  }
  const std::size_t sign = cell.starts_with('-') ? 1 : 0;
  const std::size_t lead = leading_digits(cell.substr(sign));
  const bool may_group = lead >= 1 && lead <= 3 && cell[sign] != '0';
  std::string plain(cell.substr(0, sign + lead));
  cell.remove_prefix(sign + lead);
  while (const std::size_t gap = may_group ? grouping_length(cell, mark) : 0) {
    if (leading_digits(cell.substr(gap)) != 3) return std::nullopt;
    plain += cell.substr(gap, 3);
    cell.remove_prefix(gap + 3);
  }
  if (cell.starts_with(other_mark(mark))) return std::nullopt;
  for (const char c : cell) plain += c == mark ? '.' : c;
  return read_plain_number(plain);
}

}  // namespace perceptile
