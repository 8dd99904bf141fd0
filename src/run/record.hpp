// run.json: how a run was started. docs/reference/formats.md describes it.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace perceptile {

/// The words after `perceptile train`. A flag's value is the next word, or follows an equals sign.
struct TrainArguments {
  std::vector<std::string> words;

  [[nodiscard]] std::vector<std::string> values(std::string_view flag) const;
  /// The last one.
  [[nodiscard]] std::optional<std::string> value(std::string_view flag) const;
  /// For a flag that needs no value.
  [[nodiscard]] bool is_on(std::string_view flag) const;

  void add(std::string_view flag, std::string_view value);
  /// Removes those flags, and the value that each takes.
  void remove(const std::set<std::string>& flags);
};

struct RunRecord {
  TrainArguments arguments;          ///< those that shape the run
  std::string directory;             ///< where they were typed
  std::vector<std::string> devices;  ///< each one that has trained, in order
  std::size_t train_count = 0;
  std::string train_digest;
  std::string test_digest;           ///< empty if the run tests on nothing
  std::string groups_digest{};       ///< empty if it has no groups
  std::size_t holdout_count = 0;     ///< stored only with groups; otherwise the recipe has it
  std::size_t validation_count = 0;  ///< of a split that --validation named
  std::string validation_digest{};   ///< of the same; empty if there is none

  /// False for a run that was started through the library.
  [[nodiscard]] bool has_command() const { return !directory.empty() || !arguments.words.empty(); }

  /// Nothing if the folder has no record. Throws an Error if it has one that cannot be read.
  static std::optional<RunRecord> load(const std::filesystem::path& folder);
  /// For a folder without a record: the training and validation digests, if it has a checkpoint.
  static RunRecord from_checkpoint(const std::filesystem::path& folder);
  void save(const std::filesystem::path& folder) const;
};

}  // namespace perceptile
