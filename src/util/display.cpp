#include "util/display.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <cmath>

namespace perceptile {
namespace {

/// The bytes in the printable UTF-8 character that `text` starts with; 0 if it starts with anything else.
std::size_t printable_length(std::string_view text) {
  const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(text[i]); };
  if (byte(0) < 0x80) return byte(0) >= 0x20 && byte(0) != 0x7F ? 1 : 0;
  const std::size_t length = std::countl_one(byte(0));
  if (byte(0) < 0xC2 || byte(0) > 0xF4 || length > text.size()) return 0;
  for (std::size_t i = 1; i < length; ++i) {
    if (std::countl_one(byte(i)) != 1) return 0;
  }
  const bool c1_control = byte(0) == 0xC2 && byte(1) < 0xA0;
  return c1_control ? 0 : length;
}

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

std::string printable(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const std::size_t length = printable_length(text);
    const unsigned byte = static_cast<unsigned char>(text[0]);
    safe += length > 0 ? text.substr(0, length) : fmt::format("\\x{:02x}", byte);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return safe;
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-+=.,:/@%").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  if (printable(text) == text) return fmt::format("'{}'", replaced(text, '\'', "'\\''"));
  return fmt::format("$'{}'", printable(replaced(replaced(text, '\\', "\\\\"), '\'', "\\'")));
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

std::string duration(double seconds) {
  if (seconds < 60) return fmt::format("{:.{}f} s", seconds, seconds < 10 ? 2 : 1);
  const auto whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

}  // namespace perceptile
