#include "io/table/rows.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/array_samples.hpp"
#include "perceptile/error.hpp"

namespace perceptile {
namespace {

/// Just past the quote that closes the one at `open`, or null.
const char* past_closing_quote(const char* open, const char* end) {
  for (const char* at = open + 1; (at = std::find(at, end, '"')) != end; at += 2) {
    if (at + 1 == end || at[1] != '"') return at + 1;
  }
  return nullptr;
}

}  // namespace

std::string line_at(std::string_view text, std::size_t offset) {
  std::size_t line = 1;
  for (std::size_t at = 0; at < offset; ++at) {
    if (text[at] == '\r' || (text[at] == '\n' && (at == 0 || text[at - 1] != '\r'))) ++line;
  }
  return fmt::format("line {}", line);
}

std::string unescaped(std::string_view cell) {
  std::string text;
  for (std::size_t at = 0; at < cell.size(); at += cell.substr(at).starts_with("\"\"") ? 2 : 1)
    text += cell[at];
  return text;
}

Cutter::Cutter(char separator) {
  ends_cell_['\n'] = ends_cell_['\r'] = ends_cell_[static_cast<unsigned char>(separator)] = true;
  ends_cell_['\t'] |= separator == ' ';
  pads_[' '] = true;
  pads_['\t'] = separator != '\t';
}

std::string_view Cutter::cut(const char*& at, const char* end) const {
  const auto pads = [&](char c) { return pads_[static_cast<unsigned char>(c)]; };
  const char* first = at;
  while (first != end && pads(*first)) ++first;
  const char* last = first;
  const char* closed = first != end && *first == '"' ? past_closing_quote(first, end) : nullptr;
  // A quote that closes nowhere, or in the middle of a cell, is only a character, and swallows no rows.
  if (closed != nullptr && (closed == end || ends_cell(*closed) || pads(*closed))) last = closed;
  while (last != end && !ends_cell(*last)) ++last;
  at = last;
  while (last != first && pads(last[-1])) --last;
  if (last == closed) {
    for (++first, --last; first != last && pads(*first);) ++first;
    while (last != first && pads(last[-1])) --last;
  }
  return {first, last};
}

bool Rows::next() {
  const char* const end = text_.data() + text_.size();
  for (width_ = 0; width_ == 0;) {
    if (next_ >= text_.size()) return false;
    start_ = next_;
    cells_.clear();
    for (const char* at = text_.data() + start_;; ++at) {
      check_columns(cells_.size() + 1);
      if (!cells_.emplace_back(cutter_.cut(at, end)).empty()) width_ = cells_.size();
      next_ = at - text_.data() + 1;
      if (Cutter::ends_row(at, end)) break;
    }
  }
  return true;
}

}  // namespace perceptile
