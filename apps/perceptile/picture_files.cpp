#include "picture_files.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <string>

#include "io/pictures/decode.hpp"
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

FolderWalk pictures_under(const fs::path& folder) {
  FolderWalk walk = walk_folder(folder);
  std::erase_if(walk.files, [](const fs::path& file) { return !is_meant_as_picture(file); });
  if (walk.files.empty() && walk.failures.empty())
    throw Error(folder.string() + ": the folder holds no pictures");
  std::ranges::sort(
      walk.files, [](const fs::path& a, const fs::path& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  return walk;
}

}  // namespace perceptile::app
