#include "model/sniff.hpp"

#include <algorithm>
#include <array>
#include <cctype>

namespace perceptile {
namespace {

struct Signature {
  std::string_view start;
  std::string_view meaning;
};

constexpr auto signatures = std::to_array<Signature>({
    {"version https://git-lfs", "a Git LFS pointer (`git lfs pull` fetches the real file)"},
    {"<?xml", "an XML page (probably a server's error message)"},
    {"<", "an HTML page (probably from a download that failed)"},
    {"PK\x03\x04", "a zip archive"},
    {"\x1F\x8B\x08", "a gzip archive"},
    {"\x89PNG", "a PNG picture"},
    {"\xFF\xD8\xFF", "a JPEG picture"},
    {"\x93NUMPY", "a NumPy array"},
});

bool is_text(std::string_view head) {
  return std::ranges::all_of(head, [](unsigned char c) { return c >= ' ' || std::isspace(c) != 0; });
}

/// Only ASCII is quoted, so that a message is valid UTF-8 wherever the line was cut.
std::string first_line(std::string_view text) {
  std::string line(text.substr(0, std::min<std::size_t>(text.find_first_of("\r\n"), 60)));
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return line;
}

}  // namespace

std::optional<std::string> sniff(std::string_view head) {
  if (head.empty()) return "empty";
  const bool text = is_text(head);
  if (text) {
    if (head.starts_with("\xEF\xBB\xBF")) head.remove_prefix(3);
    head.remove_prefix(std::min(head.find_first_not_of(" \t\r\n"), head.size()));
  }
  for (const auto& [start, meaning] : signatures) {
    // A binary format may start with '<' by chance.
    if (head.starts_with(start) && (text || start.size() > 1)) return std::string(meaning);
  }
  if (text) return "text that starts \"" + first_line(head) + "\"";
  return std::nullopt;
}

}  // namespace perceptile
