#include "testbed/gpu_turn.hpp"

#include <fmt/format.h>

#include <atomic>
#include <thread>

#include "sys/process.hpp"
#include "util/files.hpp"
#include "util/stopwatch.hpp"

namespace perceptile::testbed {
namespace {

/// In seconds. A run that was suspended during its turn must not hold up the others for ever.
constexpr double longest_wait = 300;

std::shared_mutex turns_of_threads;
std::atomic<bool> has_given_up = false;

void wait_for(const FileLock& lock, GpuTurn::Kind kind) {
  const auto try_lock = [&] {
    return kind == GpuTurn::Kind::alone ? lock.try_lock() : lock.try_lock_shared();
  };
  const Stopwatch watch;
  while (!try_lock() && stopping_signal() == 0 && !has_given_up) {
    if (watch.seconds() > longest_wait) has_given_up = true;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

}  // namespace

GpuTurn::GpuTurn(const std::optional<Gpu>& gpu, Kind kind) {
  if (!gpu) return;
  if (kind == Kind::alone) {
    alone_ = std::unique_lock(turns_of_threads);
  } else {
    shared_ = std::shared_lock(turns_of_threads);
  }
  try {
    std::filesystem::create_directories(cache_folder());
    // A timing holds the queue while it waits, or another run's overlapping gates could keep it out for good.
    const FileLock queue(cache_folder() / fmt::format("gpu-{}.queue", gpu->uuid));
    wait_for(queue, Kind::alone);
    wait_for(lock_.emplace(cache_folder() / fmt::format("gpu-{}.lock", gpu->uuid)), kind);
  } catch (const std::runtime_error&) {
    lock_.reset();  // a cache folder that cannot be written is no reason to stop
  }
}

const char* GpuTurn::caveat() { return has_given_up ? "; another run may have shared the card" : ""; }

}  // namespace perceptile::testbed
