#include "util/source_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "util/files.hpp"
#include "util/text.hpp"

namespace perceptile {
namespace {

std::string pasted(const std::string& text, const std::filesystem::path& file,
                   std::set<std::filesystem::path>& seen) {
  std::istringstream lines(std::string{without_bom(text)});
  std::string whole = line_marker(file, 1);
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    std::string bare = line;
    std::erase_if(bare, [](char c) { return c == ' ' || c == '\t'; });
    const std::size_t open = line.find('"') + 1;
    const auto header = file.parent_path() / line.substr(open, line.find('"', open) - open);
    std::error_code ignored;
    if (!bare.starts_with("#include\"") || !std::filesystem::is_regular_file(header, ignored)) {
      whole += line + "\n";
      continue;
    }
    if (seen.insert(std::filesystem::canonical(header)).second)
      whole += pasted(read_file(header), header, seen);
    whole += line_marker(file, number + 1);
  }
  return whole;
}

}  // namespace

std::string line_marker(const std::filesystem::path& file, int line) {
  std::string name = file.filename().string();
  std::ranges::replace_if(
      name, [](char c) { return c == '"' || c == '\\' || static_cast<unsigned char>(c) < ' '; }, '_');
  return fmt::format("#line {} \"{}\"\n", line, name);
}

std::string with_local_headers(const std::string& text, const std::filesystem::path& file) {
  std::set<std::filesystem::path> seen{std::filesystem::weakly_canonical(std::filesystem::absolute(file))};
  return pasted(text, file, seen);
}

}  // namespace perceptile
