// Finding IDX files, and which labels go with which images, by the words in their names.
#pragma once

#include <filesystem>
#include <optional>

namespace perceptile {

struct SplitFiles {
  std::filesystem::path images;
  std::filesystem::path labels;  ///< empty if there are none of a matching name
};

struct FolderFiles {
  SplitFiles train;  ///< or the only split
  std::optional<SplitFiles> test;
};

/// Throws an Error if the folder holds no data set, or several.
FolderFiles find_splits(const std::filesystem::path& folder);

/// The labels beside `images`, or an empty path.
std::filesystem::path find_labels(const std::filesystem::path& images);

bool is_named_emnist(const std::filesystem::path& file);

}  // namespace perceptile
