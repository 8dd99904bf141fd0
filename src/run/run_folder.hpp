#pragma once

#include <filesystem>
#include <optional>

#include "run/checkpoint.hpp"
#include "util/file_lock.hpp"

namespace perceptile {

/// A run's files. The state file is the truth; the others are made from it and can be made again.
class RunFolder {
 public:
  /// Whether a checkpoint has been written there.
  static bool holds_run(const std::filesystem::path& folder);
  /// The identity of the run in `folder`, if it holds one. The folder need not be locked.
  static std::optional<RunIdentity> stored_identity(const std::filesystem::path& folder);

  /// Makes the folder if need be, and locks it for as long as this object, or its process, lives. Throws an
  /// Error if another run is using it, or if it holds members, or a run that is not to be resumed or cannot
  /// be.
  RunFolder(std::filesystem::path folder, bool resume);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// Nothing if no checkpoint has been written yet.
  [[nodiscard]] std::optional<Checkpoint> load() const;
  /// Throws Diverged, and writes nothing, if a weight is not finite.
  void save(Checkpoint checkpoint) const;
  /// Deletes the run's files, and gives up the folder.
  void clear();

 private:
  std::filesystem::path path_;
  FolderLock lock_;
};

}  // namespace perceptile
