#pragma once

#include <filesystem>

#include "io/walk.hpp"

namespace perceptile::app {

/// By its content, or else by its name, so that a damaged picture is reported and not passed over.
bool is_meant_as_picture(const std::filesystem::path& file);

/// Those of a folder and its subfolders that are not hidden, with 2.png before 10.png. Throws an Error if
/// there are none, and no subfolder failed.
FolderWalk pictures_under(const std::filesystem::path& folder);

}  // namespace perceptile::app
