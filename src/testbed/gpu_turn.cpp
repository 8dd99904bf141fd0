#include "testbed/gpu_turn.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <thread>

#include "model/files.hpp"
#include "testbed/process.hpp"
#include "train/stopwatch.hpp"

namespace perceptile::testbed {
namespace {

/// In seconds. A run that was suspended during its turn must not hold up the others for ever.
constexpr double longest_wait = 300;

std::shared_mutex turns_of_threads;

/// -1 if there is no cache folder to write in, which is no reason not to judge.
int open_lock_file(const Gpu& gpu) try {
  std::filesystem::create_directories(cache_folder());
  return open((cache_folder() / ("gpu-" + gpu.address + ".lock")).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
} catch (const std::runtime_error&) {
  return -1;
}

}  // namespace

GpuTurn::GpuTurn(const std::optional<Gpu>& gpu, Kind kind) {
  if (!gpu) return;
  if (kind == Kind::alone) {
    alone_ = std::unique_lock(turns_of_threads);
  } else {
    shared_ = std::shared_lock(turns_of_threads);
  }
  descriptor_ = open_lock_file(*gpu);
  const Stopwatch watch;
  while (flock(descriptor_, (kind == Kind::alone ? LOCK_EX : LOCK_SH) | LOCK_NB) != 0 &&
         errno == EWOULDBLOCK && stopping_signal() == 0 && watch.seconds() < longest_wait)
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
}

GpuTurn::~GpuTurn() {
  if (descriptor_ >= 0) close(descriptor_);
}

}  // namespace perceptile::testbed
