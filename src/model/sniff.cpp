#include "model/sniff.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "util/text.hpp"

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
    {"BZh", "a bzip2 archive"},
    {"\xFD"
     "7zXZ",
     "an xz archive"},
    {"\xD0\xCF\x11\xE0", "an Office document (save it as CSV)"},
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

std::string_view without_lead(std::string_view text) {
  text = without_bom(text);
  return text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

/// From protocol 2 on, a pickle opens with its protocol and an opcode. Before, it opens with its first
/// object.
bool is_pickle(std::string_view head) {
  constexpr auto old_starts = std::to_array<std::string_view>(
      {"(dp0\n", "(dp1\n", "(lp0\n", "(lp1\n", "cnumpy.", "(cnumpy.", "((cnumpy.", "}q", "]q"});
  if (head.size() > 2 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5) return head[2] != 0;
  return std::ranges::any_of(old_starts, [&](std::string_view start) { return head.starts_with(start); });
}

std::optional<std::string> known_kind(std::string_view head) {
  if (head.empty()) return "empty";
  if (is_pickle(head)) return "a Python pickle, which is not safe to read (save its arrays with numpy.savez)";
  const bool text = is_text(head);
  if (text) head = without_lead(head);
  for (const auto& [start, meaning] : signatures) {
    // A binary format may start with '<' by chance.
    if (head.starts_with(start) && (text || start.size() > 1)) return std::string(meaning);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> sniff(std::string_view head) {
  if (std::optional<std::string> kind = known_kind(head)) return kind;
  if (is_text(head)) return fmt::format("text that starts \"{}\"", first_line(without_lead(head)));
  return std::nullopt;
}

bool is_plain_text(std::string_view head) {
  return head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF") || (is_text(head) && !known_kind(head));
}

}  // namespace perceptile
