// Finding a data set's files, and which labels go with which samples, by the words in their names.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "io/archive.hpp"

namespace perceptile {

struct SplitFiles {
  Location samples;   ///< a file, an array in one, or a folder of class folders
  Location labels{};  ///< empty if there are none of a matching name
};

struct SourceFiles {
  SplitFiles train;  ///< or the only split
  std::optional<SplitFiles> test{};
  std::vector<Location> passed_over{};  ///< other samples that were found
  /// Set if a file that was passed over may be the training data instead: the message that refuses to train
  /// on `train`.
  std::string doubt{};
};

/// `source` is a file or a folder. Throws an Error if it holds no data set, or several.
SourceFiles find_splits(const std::filesystem::path& source);

/// The samples in this one file: of an archive, those of its test split if it has one.
Location find_rows(const std::filesystem::path& file);

}  // namespace perceptile
