// NumPy's .npz: a zip archive of .npy files.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "model/content.hpp"

namespace perceptile {

/// A file, or an array in one.
struct Location {
  std::filesystem::path file{};
  std::string member{};

  [[nodiscard]] bool empty() const { return file.empty(); }
  [[nodiscard]] std::string name() const { return file.string() + (member.empty() ? "" : "/" + member); }
};

/// The .npy members of a zip archive, or none if it is another kind of file. Throws an Error if it is a
/// damaged archive, or one of other things.
std::vector<std::string> arrays_in(const std::filesystem::path& file);

/// An archive of one array needs no `member`.
Content open_content(Location location);

}  // namespace perceptile
