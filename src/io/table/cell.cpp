#include "io/table/cell.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <initializer_list>

namespace perceptile {
namespace {

constexpr std::string_view digits = "0123456789";

bool is_among(std::string_view cell, std::initializer_list<std::string_view> lower_words) {
  const auto same = [](char c, char lower) { return (c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c) == lower; };
  return std::ranges::any_of(lower_words,
                             [&](std::string_view word) { return std::ranges::equal(cell, word, same); });
}

std::optional<double> read_plain_number(std::string_view text) {
  double value = 0;
  const char* first = text.data();
  const auto [end, error] = std::from_chars(first, first + text.size(), value);
  if (error != std::errc{} || end != first + text.size() || !std::isfinite(value)) return std::nullopt;
  return value;
}

std::size_t leading_digits(std::string_view text) {
  return std::min(text.find_first_not_of(digits), text.size());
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
  if (cell.empty() || cell.front() > '9' || cell.ends_with(',')) return std::nullopt;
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
  if (cell.starts_with(mark == '.' ? ',' : '.')) return std::nullopt;
  for (const char c : cell) plain += c == mark ? '.' : c;
  return read_plain_number(plain);
}

std::optional<bool> read_boolean(std::string_view cell) {
  if (is_among(cell, {"true", "yes", "t", "y", "1", "1.0", "wahr", "vrai", "verdadero"})) return true;
  if (is_among(cell, {"false", "no", "f", "n", "0", "0.0", "falsch", "faux", "falso"})) return false;
  return std::nullopt;
}

bool is_missing(std::string_view cell) {
  // "Na" is sodium, and "Nan" a name. The last kind is a spreadsheet's #DIV/0!.
  return cell.empty() || cell == "NA" || cell == "NaN" || cell == "nan" || cell == "NaT" ||
         is_among(cell, {"?", "n/a", "#n/a", "<na>", "null", "\\n"}) ||
         (cell.starts_with('#') && cell.ends_with('!'));
}

bool is_gap(std::string_view cell) {
  return is_missing(cell) || is_among(cell, {"na", "nan", "-nan", "n.a.", "none", "missing", "unknown", "-",
                                             "--", ".", "\u2013", "\u2014"});
}

std::optional<std::string> unit_of(std::string_view cell) {
  const std::size_t first = cell.find_first_of(digits);
  if (first == std::string_view::npos) return std::nullopt;
  const std::size_t end = std::min(cell.find_first_not_of("0123456789.,' ", first), cell.size());
  std::string before(cell.substr(0, first));
  std::erase_if(before, [](char c) { return c == ' ' || c == '-' || c == '+' || c == '('; });
  const std::string_view after = cell.substr(end);
  const bool sign =
      before.ends_with('$') || is_among(before, {"", "\u20AC", "\u00A3", "\u00A5", "\u20B9", "\u2212", "usd",
                                                 "eur", "gbp", "chf", "rs.", "<", ">", "~", "'"});
  if (cell[end - 1] == '.' || after.find('.') < after.size() - 1) return std::nullopt;  // a file's name
  std::string_view number = cell.substr(first, end - first);
  while (number.ends_with(' ')) number.remove_suffix(1);
  // A date, an address or an interval.
  if (!is_number(number) && number.find_first_of(". ") != std::string_view::npos) return std::nullopt;
  // The exponent of "m2" is the only digit that a unit has.
  if (!sign || after.find_first_of(digits) < after.size() - 1) return std::nullopt;
  return before.append(after);
}

bool is_date(std::string_view cell) {
  const std::size_t first = leading_digits(cell);
  if (first == 0 || first > 4 || cell.size() < first + 3) return false;
  const char sign = cell[first];
  if (sign == ':') return first <= 2 && leading_digits(cell.substr(first + 1)) == 2;
  const std::size_t second = cell.find(sign, first + 1);
  if (std::string_view("-/. ").find(sign) == std::string_view::npos || second > first + 4) return false;
  const std::size_t last = leading_digits(cell.substr(second + 1));
  return last == 2 || last == 4 || (first == 4 && last == 1);
}

}  // namespace perceptile
