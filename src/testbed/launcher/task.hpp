// `perceptile-testbed check`: any CUDA launcher against a plain reference. See docs/reference/check.md.
#pragma once

#include <filesystem>

#include "testbed/verdict.hpp"

namespace perceptile::testbed::launcher {

/// The command's own flags, as they are typed.
struct Task {
  std::string file;
  std::string reference_file;      ///< if empty, `file`
  std::string function, launcher;  ///< if empty, the only one that fits
  std::vector<std::string> shapes, settings, multiples, ranges, scratch;
  std::string arithmetic;
  bool has_special_values = false;
  std::vector<std::string> compiler_flags;
  std::filesystem::path folder;  ///< that the paths among those count from
  /// `file` may import only what a function from a model may, or the launcher that it is timed against does.
  bool is_from_model = false;

  /// The command line that gives this task.
  [[nodiscard]] std::vector<std::string> words() const;
};

/// Throws an Error if the flags or the reference are at fault. `Options::against` is a file with a launcher
/// of the same name, or else another launcher in the task's file. Safe from several threads.
Verdict verify(const Task& task, const Options& options);

}  // namespace perceptile::testbed::launcher
