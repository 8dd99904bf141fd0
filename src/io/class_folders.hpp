// Pictures in a folder for each class, which is named after it.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "io/find.hpp"
#include "io/labels.hpp"
#include "io/reading.hpp"

namespace perceptile {

bool has_picture_suffix(const std::filesystem::path& file);

/// The folders that hold the class folders: `folder` itself, or those in it that are named for a split.
std::optional<SourceFiles> find_class_folders(const std::filesystem::path& folder);

/// The pictures in the order of their paths, as `read_pictures` gives them.
Samples read_class_folders(const std::filesystem::path& folder, const Reading& reading);

/// The subfolders that hold pictures.
std::vector<std::filesystem::path> class_folders_in(const std::filesystem::path& folder);

}  // namespace perceptile
