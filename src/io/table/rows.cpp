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

Rows::Rows(std::string_view text, char separator, std::size_t start) : text_(text), next_(start) {
  ends_cell_['\n'] = ends_cell_['\r'] = ends_cell_[static_cast<unsigned char>(separator)] = true;
  ends_cell_['\t'] |= separator == ' ';
  pads_[' '] = true;
  pads_['\t'] = separator != '\t';
}

bool Rows::next() {
  for (width_ = 0; width_ == 0;) {
    if (next_ >= text_.size()) return false;
    cut_row();
    for (width_ = count_; width_ > 0 && cells_[width_ - 1].empty();) --width_;
  }
  return true;
}

void Rows::cut_row() {
  const auto pads = [&](char c) { return pads_[static_cast<unsigned char>(c)]; };
  const auto ends_cell = [&](char c) { return ends_cell_[static_cast<unsigned char>(c)]; };
  const char* const end = text_.data() + text_.size();
  const char* at = text_.data() + next_;
  std::size_t count = 0;
  for (bool more = true; more; ++count) {
    while (at != end && pads(*at)) ++at;
    const char* first = at;
    const char* closed = at != end && *at == '"' ? past_closing_quote(at, end) : nullptr;
    // A quote that closes nowhere, or in the middle of a cell, is only a character, and swallows no rows.
    if (closed != nullptr && (closed == end || ends_cell(*closed) || pads(*closed))) at = closed;
    while (at != end && !ends_cell(*at)) ++at;
    const char* last = at;
    while (last != first && pads(last[-1])) --last;
    if (last == closed) {
      for (++first, --last; first != last && pads(*first);) ++first;
      while (last != first && pads(last[-1])) --last;
    }
    if (count == cells_.size()) {
      check_columns(count + 1);
      cells_.emplace_back();
    }
    cells_[count] = {first, last};
    more = at != end && *at != '\n' && *at != '\r';
    if (at != end) ++at;
  }
  count_ = count;
  start_ = next_;
  next_ = at - text_.data();
}

}  // namespace perceptile
