// C and CUDA sources as text that can be compiled elsewhere.
#pragma once

#include <filesystem>
#include <string>

namespace perceptile {

/// The directive that gives the next line this place in messages.
std::string line_marker(const std::filesystem::path& file, int line);

/// `text`, which lies at `file`, with each header beside it that it includes in quotes pasted in.
std::string with_local_headers(const std::string& text, const std::filesystem::path& file);

}  // namespace perceptile
