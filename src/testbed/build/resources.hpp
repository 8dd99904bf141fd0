// What a file's kernels need of a multiprocessor.
#pragma once

#include <algorithm>
#include <optional>
#include <sstream>
#include <string>

namespace perceptile::testbed {

/// The most that any of the file's kernels uses.
struct Resources {
  int registers = 0;
  int shared_bytes = 0;  ///< static
};

/// From what `nvcc --resource-usage` prints, as in "Used 32 registers, used 1 barriers, 4096 bytes smem".
inline std::optional<Resources> resources_in(const std::string& report) {
  Resources most;
  std::istringstream words(report);
  int number = 0;
  for (std::string word; words >> word;) {
    if (word.starts_with("registers")) most.registers = std::max(most.registers, number);
    if (word.starts_with("smem")) most.shared_bytes = std::max(most.shared_bytes, number);
    if (word != "bytes") std::istringstream(word) >> number;
  }
  return most.registers > 0 ? std::optional(most) : std::nullopt;
}

}  // namespace perceptile::testbed
