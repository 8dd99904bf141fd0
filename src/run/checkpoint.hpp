// The state file of a run. docs/reference/formats.md describes it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "engine/backend.hpp"
#include "perceptile/recipe.hpp"
#include "train/epoch_loop.hpp"

namespace perceptile {

/// What makes a run the one it is. A checkpoint is resumed only if all of it is the same.
struct RunIdentity {
  Recipe recipe;
  /// Only the class names and the groups' digest are stored. The rest follows from the data, or from the
  /// model that the run started from.
  Pipeline pipeline;
  std::string data_digest;             ///< of the training split
  std::string start_digest;            ///< of the weights that it started from, if they were a model's
  std::vector<std::string> kernels{};  ///< a digest of each outside one, in their order
  std::string logged_digest{};         ///< of the test split, if its errors are logged after each epoch
  std::string validation_digest{};     ///< of the validation split, if the data has one
};

struct Checkpoint {
  RunIdentity identity;
  BackendState backend;
  Progress progress;
  std::vector<std::int64_t> test_errors{};  ///< for each finished epoch, if they are logged

  /// Throws an Error if the file is damaged, or if its parts do not fit its recipe.
  static Checkpoint load(const std::filesystem::path& file);
  void save(const std::filesystem::path& file) const;
};

}  // namespace perceptile
