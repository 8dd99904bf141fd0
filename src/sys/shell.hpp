// A user's shell command as a filter: text in, text out.
#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <string>

namespace perceptile {

struct ShellLimits {
  double seconds = std::numeric_limits<double>::infinity();
  std::int64_t memory_bytes = std::numeric_limits<std::int64_t>::max();
};

/// Runs `command` in the current folder with `input` on its standard input, and returns its standard output.
/// Its standard error goes to `log`, or without one into the Error that is thrown if it fails or prints
/// nothing. Nothing that it starts outlives this call, even if this process is killed.
std::string shell_output(const std::string& command, const std::string& input, const ShellLimits& limits = {},
                         const std::filesystem::path& log = {});

}  // namespace perceptile
