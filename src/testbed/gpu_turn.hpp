// Timing needs the card to itself, while other gates can share it.
#pragma once

#include <cstdint>
#include <mutex>
#include <shared_mutex>

#include "testbed/gpu.hpp"

namespace perceptile::testbed {

/// Waits for this process's other threads and, through files in the cache folder, for the user's other runs
/// of the testbed on the same card. Without a GPU it does nothing.
class GpuTurn {
 public:
  enum class Kind : std::uint8_t { shared, alone };

  GpuTurn(const std::optional<Gpu>& gpu, Kind kind);
  GpuTurn(const GpuTurn&) = delete;
  GpuTurn& operator=(const GpuTurn&) = delete;
  ~GpuTurn();

  /// Once a wait has lasted too long, this process waits for no other again. Until then this is empty;
  /// afterwards it is the words to add to a timing.
  static const char* caveat();

 private:
  std::shared_lock<std::shared_mutex> shared_;
  std::unique_lock<std::shared_mutex> alone_;
  int descriptor_ = -1;
};

}  // namespace perceptile::testbed
