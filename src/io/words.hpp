// What the words in a file's name say of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

namespace perceptile {

/// In lower case, split at punctuation and inside camelCase.
std::vector<std::string> words_in(const std::filesystem::path& path);

enum class Role : std::uint8_t { none, images, labels };
enum class Part : std::uint8_t { unnamed, train, validation, test };

/// Words are a set, so a folder of the file's own name adds nothing.
struct Meaning {
  Role role = Role::none;
  Part part = Part::unnamed;
  std::set<std::string> family;  ///< the remaining words, which the files of one data set share

  /// `relative` is a path inside the folder that is searched.
  explicit Meaning(const std::filesystem::path& relative);
};

/// Whether the name ends as a data file's does.
bool has_data_suffix(const std::filesystem::path& file);

/// What systems and archivers leave in folders: .DS_Store, Thumbs.db, __MACOSX.
bool is_clutter(const std::filesystem::path& file);

}  // namespace perceptile
