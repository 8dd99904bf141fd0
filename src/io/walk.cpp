#include "io/walk.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <system_error>

#include "io/words.hpp"

namespace perceptile {

FolderWalk walk_folder(const std::filesystem::path& folder) {
  namespace fs = std::filesystem;
  FolderWalk walk;
  // A link that leads back up would bring in the neighbours, such as the other classes.
  std::set<fs::path> entered;
  std::error_code reported_below;
  for (fs::path inner = fs::canonical(folder, reported_below); inner.has_relative_path();)
    entered.insert(inner = inner.parent_path());
  // Links come last, so that a folder is found under its own name.
  for (std::set<std::pair<bool, fs::path>> waiting{{false, folder}}; !waiting.empty();) {
    const fs::path next = waiting.extract(waiting.begin()).value().second;
    try {
      if (!entered.insert(fs::canonical(next)).second) continue;
      for (const fs::directory_entry& entry : fs::directory_iterator(next)) {
        if (is_clutter(entry.path())) continue;
        if (std::error_code broken_link; entry.is_directory(broken_link)) {
          waiting.emplace(entry.is_symlink(), entry.path());
        } else {
          walk.files.push_back(entry.path());
        }
      }
    } catch (const fs::filesystem_error& error) {
      walk.failures.push_back(
          {next, fmt::format("cannot read {}: {}", next.string(), error.code().message())});
    }
  }
  std::ranges::sort(walk.files);
  return walk;
}

}  // namespace perceptile
