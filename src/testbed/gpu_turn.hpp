// Timing needs the card to itself, while other gates can share it.
#pragma once

#include <cstdint>
#include <mutex>
#include <shared_mutex>

#include "testbed/gpu.hpp"
#include "util/file_lock.hpp"

namespace perceptile::testbed {

/// Waits for this process's other threads and, through files in the cache folder, for the user's other runs
/// of the testbed on the same card. Without a GPU it does nothing.
class GpuTurn {
 public:
  enum class Kind : std::uint8_t { shared, alone };

  GpuTurn(const std::optional<Gpu>& gpu, Kind kind);

  /// Words to add to a timing once a wait has lasted too long, after which this process waits for no other
  /// run. Until then they are empty.
  static const char* caveat();

 private:
  std::shared_lock<std::shared_mutex> shared_;
  std::unique_lock<std::shared_mutex> alone_;
  std::optional<FileLock> lock_;
};

}  // namespace perceptile::testbed
