// Reading and writing files, with errors that name the file and the cause.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <new>
#include <span>
#include <string>
#include <string_view>

#include "perceptile/error.hpp"

namespace perceptile {

/// An empty variable counts as unset.
std::string environment(const char* variable, const char* otherwise = "");

/// $XDG_CACHE_HOME/perceptile, or else ~/.cache/perceptile. It need not exist yet.
std::filesystem::path cache_folder();

/// Opens a regular file as bytes.
std::ifstream open_file(const std::filesystem::path& file);
/// Leaves the stream at its start.
std::uint64_t stream_size(std::istream& stream);
std::string read_file(const std::filesystem::path& file);

/// Returns `read()`, and puts `name` in front of the message of any Error that it throws.
template <typename Read>
auto naming(const std::string& name, Read read) {
  try {
    return read();
  } catch (const Error& error) {
    throw Error(name + ": " + error.what());
  } catch (const std::bad_alloc&) {
    throw Error(name + ": it does not fit in memory");
  }
}

/// Replaces `file` with `parts`, one after another. After a failure, a kill or a power cut it holds either
/// all of the old content or all of the new. Its folder must exist.
void write_atomically(const std::filesystem::path& file, std::span<const std::span<const std::byte>> parts);
void write_atomically(const std::filesystem::path& file, std::string_view content);

/// Whether `file` is the temporary of a `write_atomically`. Only a process that was killed leaves one behind.
bool is_unfinished_write(const std::filesystem::path& file);
/// Deletes those from a folder in which nobody else is writing.
void remove_unfinished_writes(const std::filesystem::path& folder);

}  // namespace perceptile
