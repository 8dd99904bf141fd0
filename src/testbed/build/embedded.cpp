#include "testbed/build/embedded.hpp"

#include <fmt/format.h>

#include <cstdint>
#include <cstring>
#include <fstream>

#include "perceptile/error.hpp"

// For each file, its name, a zero, its size in 8 bytes, and its content. An empty name ends the list.
asm(".pushsection .rodata\n.globl perceptile_embedded_files\nperceptile_embedded_files:\n"
#include "embedded_files.inc"
    ".byte 0\n.popsection");
extern "C" const char perceptile_embedded_files[];

namespace perceptile::testbed {
namespace {

template <typename Visit>
void each_embedded_file(Visit visit) {
  for (const char* at = perceptile_embedded_files; *at != '\0';) {
    const std::string_view name = at;
    std::uint64_t size = 0;
    std::memcpy(&size, at + name.size() + 1, sizeof size);
    at += name.size() + 1 + sizeof size;
    visit(name, std::string_view(at, size));
    at += size;
  }
}

}  // namespace

std::string_view embedded_file(std::string_view name) {
  std::string_view found;
  each_embedded_file([&](std::string_view stored_name, std::string_view content) {
    found = stored_name == name ? content : found;
  });
  if (found.empty()) throw Error(fmt::format("this program holds no file '{}'", name));
  return found;
}

void unpack_embedded_files(const std::filesystem::path& folder) {
  each_embedded_file([&](std::string_view name, std::string_view content) {
    const std::filesystem::path file = folder / name;
    std::filesystem::create_directories(file.parent_path());
    if (!(std::ofstream(file, std::ios::binary) << content << std::flush))
      throw Error(fmt::format("cannot write '{}'", file.string()));
  });
}

}  // namespace perceptile::testbed
