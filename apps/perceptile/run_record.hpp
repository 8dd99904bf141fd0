// run.json: what the program knows of a run and the library does not. docs/reference/formats.md describes it.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace perceptile::app {

/// `words` without those flags, and without the value that each takes.
std::vector<std::string> without_flags(const std::vector<std::string>& words,
                                       const std::set<std::string>& flags);

struct RunRecord {
  std::vector<std::string> arguments;  ///< those after `train` that shape the run
  std::string directory;               ///< where they were typed
  std::vector<std::string> devices;    ///< each one that has trained, in order
  std::size_t train_count = 0;
  std::string train_digest;
  std::string test_digest;        ///< empty if the run tests on nothing
  std::string groups_digest{};    ///< empty if it has no groups
  std::size_t holdout_count = 0;  ///< stored only with groups; otherwise the recipe has it

  static std::filesystem::path file_in(const std::filesystem::path& folder) { return folder / "run.json"; }
  /// Nothing if the folder has no record. Throws an Error if it has one that cannot be read.
  static std::optional<RunRecord> load(const std::filesystem::path& folder);
  void save(const std::filesystem::path& folder) const;
};

}  // namespace perceptile::app
