#pragma once

#include <filesystem>
#include <vector>

namespace perceptile::app {

/// By its content, or else by its name, so that a damaged picture is reported and not passed over.
bool is_meant_as_picture(const std::filesystem::path& file);

/// Those of a folder and its subfolders that are not hidden, with 2.png before 10.png. Throws an Error if
/// there are none.
std::vector<std::filesystem::path> pictures_under(const std::filesystem::path& folder);

}  // namespace perceptile::app
