#include "run/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <system_error>

#include "perceptile/error.hpp"

namespace perceptile::run_layout {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view member_prefix = "member-";

/// A recipe's name is the user's own text, and must not steer the path.
std::string as_file_name(std::string_view name) {
  constexpr std::size_t longest = 64;
  const auto is_unsafe = [](char c) {
    return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && c != '-';
  };
  std::string safe(name.substr(0, longest));
  std::ranges::replace_if(safe, is_unsafe, '_');
  return safe;
}

}  // namespace

std::string member(std::size_t index) { return fmt::format("{}{}", member_prefix, index + 1); }

int last_member_in(const fs::path& folder) {
  int last = 0;
  std::error_code no_folder;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, no_folder)) {
    const std::string name = entry.path().filename().string();
    if (!name.starts_with(member_prefix) || !entry.is_directory()) continue;
    int number = 0;
    const char* end = name.data() + name.size();
    if (std::from_chars(name.data() + member_prefix.size(), end, number).ptr == end)
      last = std::max(last, number);
  }
  return last;
}

bool make_folder(const fs::path& folder) {
  std::error_code error;
  const bool made = fs::create_directories(folder, error);
  if (error) throw Error(fmt::format("cannot make the folder {}: {}", folder.string(), error.message()));
  return made;
}

fs::path make_numbered(const fs::path& parent, std::string_view name) {
  for (int number = 1;; ++number) {
    fs::path folder = parent / fmt::format("{}-{}", as_file_name(name), number);
    if (!fs::exists(folder) && make_folder(folder)) return folder;
  }
}

}  // namespace perceptile::run_layout
