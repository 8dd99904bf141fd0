#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace perceptile {

struct FolderWalk {
  struct Failure {
    std::filesystem::path folder;
    std::string message;  ///< names the folder
  };

  std::vector<std::filesystem::path> files;
  std::vector<Failure> failures;
};

/// What `folder` holds at any depth, without clutter. Links are followed, unless they lead to a folder above
/// it, and no folder is entered twice.
FolderWalk walk_folder(const std::filesystem::path& folder);

}  // namespace perceptile
