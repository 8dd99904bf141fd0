#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <vector>

namespace perceptile::cpu {

/// A barrier for threads that synchronise every few microseconds. OpenMP's own may spin for milliseconds,
/// which makes training a hundred times slower as soon as another program wants one of the cores. This one
/// spins while that pays, and otherwise sleeps.
class Barrier {
 public:
  explicit Barrier(int max_threads) : slots_(max_threads) {}

  /// Returns once threads 0 to `threads` - 1 have all made as many calls as this one.
  void arrive_and_wait(int thread, int threads);

 private:
  /// A cache line each: arrivals then travel side by side, where a shared counter would queue them.
  struct alignas(128) Slot {
    std::atomic<std::uint64_t> arrivals = 0;
    unsigned sleeps = 0;  ///< waits in a row that ended in sleep
  };

  std::vector<Slot> slots_;
  std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable all_arrived_;
};

}  // namespace perceptile::cpu
