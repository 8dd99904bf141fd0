#include "common/quoting.hpp"

#include <algorithm>
#include <cctype>

#include "common/console.hpp"

namespace perceptile::app {
namespace {

std::string replaced(std::string_view text, char from, std::string_view to) {
  std::string result;
  for (const char c : text) result += c == from ? to : std::string_view(&c, 1);
  return result;
}

bool starts_formula(std::string_view text) {
  const std::size_t first = text.find_first_not_of(' ');
  if (first == std::string_view::npos || std::string_view("=+-@").find(text[first]) == std::string_view::npos)
    return false;
  const bool is_number = (text[0] == '-' || text[0] == '+') && text.size() > 1 &&
                         text.find_first_not_of("0123456789.", 1) == std::string_view::npos;
  return !is_number;
}

}  // namespace

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-+=.,:/@%").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  if (printable(text) == text) return '\'' + replaced(text, '\'', "'\\''") + '\'';
  return "$'" + printable(replaced(replaced(text, '\\', "\\\\"), '\'', "\\'")) + '\'';
}

std::string csv_cell(std::string_view text) {
  std::string cell = printable(text);
  if (starts_formula(cell)) cell.insert(0, 1, '\'');
  // In many locales a spreadsheet splits at semicolons, whatever the quotes, and a formula could follow one.
  for (std::size_t at = cell.find(';'); at != std::string::npos; at = cell.find(';', at + 1)) {
    const std::size_t next = std::min(cell.find_first_not_of('"', at + 1), cell.size());
    if (starts_formula(std::string_view(cell).substr(next))) cell.insert(at + 1, 1, '\'');
  }
  return cell.find_first_of(",;\"") == std::string::npos ? cell : '"' + replaced(cell, '"', "\"\"") + '"';
}

}  // namespace perceptile::app
