// Reading and writing files, with errors that name the file and the cause.
#pragma once

#include <cstddef>
#include <filesystem>
#include <fstream>
#include <span>
#include <string>
#include <string_view>

namespace perceptile {

/// Opens a regular file as bytes.
std::ifstream open_file(const std::filesystem::path& file);
std::string read_file(const std::filesystem::path& file);

/// Replaces `file` with `parts`, one after another. After a failure, a kill or a power cut it holds either
/// all of the old content or all of the new. Its folder must exist.
void write_atomically(const std::filesystem::path& file, std::span<const std::span<const std::byte>> parts);
void write_atomically(const std::filesystem::path& file, std::string_view content);

/// Whether `file` is the temporary of a `write_atomically`. Only a process that was killed leaves one behind.
bool is_unfinished_write(const std::filesystem::path& file);
/// Deletes those from a folder in which nobody else is writing.
void remove_unfinished_writes(const std::filesystem::path& folder);

}  // namespace perceptile
