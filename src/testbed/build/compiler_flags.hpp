// A user's flags for nvcc, sorted by who else needs them.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace perceptile::testbed {

struct CompilerFlags {
  int standard = 20;
  std::vector<std::string> for_preprocessor{};  ///< in a form that nvcc and g++ both take
  std::vector<std::string> for_nvcc{};
  bool names_architecture = false, names_optimization = false, has_fast_math = false;

  /// The standard is nvcc's own unless a flag names a later one. Paths count from `folder`.
  static CompilerFlags parse(std::span<const std::string> words, const std::filesystem::path& folder);
};

}  // namespace perceptile::testbed
