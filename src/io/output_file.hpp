// A slip on the command line, such as `--show scans/*.png`, must not cost the user a file.
#pragma once

#include <filesystem>
#include <string_view>

namespace perceptile {

/// Call it before the work. Throws an Error unless `file` can be written and is new, empty, or has
/// `signature` near its start, as an earlier output of the same kind has.
void check_output(std::string_view flag, const std::filesystem::path& file, std::string_view signature);

/// False if either is missing.
bool is_same_file(const std::filesystem::path& one, const std::filesystem::path& other);

}  // namespace perceptile
