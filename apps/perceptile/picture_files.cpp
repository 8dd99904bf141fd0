#include "picture_files.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <string>

#include "data/pictures/decode.hpp"
#include "model/sniff.hpp"
#include "perceptile/error.hpp"

namespace perceptile::app {

namespace fs = std::filesystem;

bool is_meant_as_picture(const fs::path& file) {
  constexpr std::array endings{".png",  ".jpg",  ".jpeg", ".bmp", ".gif",  ".pgm", ".ppm",
                               ".webp", ".heic", ".avif", ".tif", ".tiff", ".svg"};
  std::string head(sniff_length, '\0');
  std::error_code unreadable;
  std::ifstream stream;
  if (fs::is_regular_file(file, unreadable)) stream.open(file, std::ios::binary);
  head.resize(stream.read(head.data(), std::ssize(head)).gcount());
  const auto ends_with = [&](const char* ending) {
    return strcasecmp(file.extension().c_str(), ending) == 0;
  };
  return is_picture(head) || std::ranges::any_of(endings, ends_with);
}

std::vector<fs::path> pictures_under(const fs::path& folder) {
  std::vector<fs::path> files;
  for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
    std::error_code dangling;
    if (entry->path().filename().native().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (!entry->is_directory(dangling) && is_meant_as_picture(entry->path())) {
      files.push_back(entry->path());
    }
  }
  if (files.empty()) throw Error(folder.string() + ": the folder holds no pictures");
  std::ranges::sort(
      files, [](const fs::path& a, const fs::path& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  return files;
}

}  // namespace perceptile::app
