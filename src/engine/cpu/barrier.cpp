#include "engine/cpu/barrier.hpp"

#include <chrono>

#include "engine/cpu/simd.hpp"

namespace perceptile::cpu {
namespace {

/// Sleeps in a row mean that the awaited thread has no core, perhaps for want of ours. An occasional long
/// spin finds out when that is over; it has to outlast a wake-up, or the threads would take turns to sleep
/// for good.
std::chrono::microseconds patience(unsigned sleeps) {
  return std::chrono::microseconds(sleeps < 2 || sleeps % 64 == 0 ? 200 : 2);
}

template <typename Condition>
bool spin_until(const Condition& condition, std::chrono::microseconds limit) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point deadline = Clock::now() + limit;
  while (Clock::now() < deadline) {
    for (int spin = 0; spin < 16; ++spin) {
      if (condition()) return true;
      relax();
    }
  }
  return false;
}

}  // namespace

// The atomics are sequentially consistent, so either the last to arrive sees a sleeper or the sleeper sees
// it.
void Barrier::arrive_and_wait(int thread, int threads) {
  if (threads == 1) return;
  Slot& slot = slots_[thread];
  const std::uint64_t round = ++slot.arrivals;
  const auto complete = [&] {
    int arrived = 0;  // no early exit, so that the cache misses overlap
    for (int other = 0; other < threads; ++other) arrived += slots_[other].arrivals >= round ? 1 : 0;
    return arrived == threads;
  };

  if (complete()) {
    if (sleepers_ == 0) return;
    mutex_.lock();  // a sleeper that has found the round incomplete holds this until it is asleep
    mutex_.unlock();
    all_arrived_.notify_all();
  } else if (spin_until(complete, patience(slot.sleeps))) {
    if (slot.sleeps != 0) slot.sleeps = 0;
  } else {
    ++slot.sleeps;
    std::unique_lock lock(mutex_);
    ++sleepers_;
    all_arrived_.wait(lock, complete);
    --sleepers_;
  }
}

}  // namespace perceptile::cpu
