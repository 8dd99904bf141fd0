#include "testbed/gpu_turn.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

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

/// The descriptor that holds the lock. It is -1 if there is no cache folder to write in, which is no reason
/// not to judge.
int take_lock(const std::string& name, int operation) try {
  std::filesystem::create_directories(cache_folder());
  const int descriptor = open((cache_folder() / name).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  const Stopwatch watch;
  while (flock(descriptor, operation | LOCK_NB) != 0 && errno == EWOULDBLOCK && stopping_signal() == 0 &&
         !has_given_up) {
    if (watch.seconds() > longest_wait) has_given_up = true;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return descriptor;
} catch (const std::runtime_error&) {
  return -1;
}

void release_lock(int descriptor) {
  if (descriptor >= 0) close(descriptor);
}

}  // namespace

GpuTurn::GpuTurn(const std::optional<Gpu>& gpu, Kind kind) {
  if (!gpu) return;
  if (kind == Kind::alone) {
    alone_ = std::unique_lock(turns_of_threads);
  } else {
    shared_ = std::shared_lock(turns_of_threads);
  }
  // A timing holds the queue while it waits, or another run's overlapping gates could keep it out for good.
  const int queue = take_lock("gpu-" + gpu->address + ".queue", LOCK_EX);
  descriptor_ = take_lock("gpu-" + gpu->address + ".lock", kind == Kind::alone ? LOCK_EX : LOCK_SH);
  release_lock(queue);
}

const char* GpuTurn::caveat() { return has_given_up ? "; another run may have shared the card" : ""; }

GpuTurn::~GpuTurn() { release_lock(descriptor_); }

}  // namespace perceptile::testbed
