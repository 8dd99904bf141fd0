#include "testbed/gpu_turn.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdlib>
#include <future>

#include "support/catch.hpp"
#include "sys/process.hpp"

namespace perceptile::testbed {
namespace {

/// Another run of the testbed, as far as the locks can tell.
struct OtherRun {
  OtherRun() { setenv("XDG_CACHE_HOME", cache.path().c_str(), 1); }

  /// The descriptor, or -1 if it would have to wait.
  [[nodiscard]] int take(const std::string& kind, int operation) const {
    std::filesystem::create_directories(cache.path() / "perceptile");
    const int descriptor =
        open((cache.path() / ("perceptile/gpu-7f3a." + kind)).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (flock(descriptor, operation | LOCK_NB) == 0) return descriptor;
    close(descriptor);
    return -1;
  }

  [[nodiscard]] bool can_take(const std::string& kind, int operation) const {
    const int descriptor = take(kind, operation);
    return descriptor >= 0 && close(descriptor) == 0;
  }

  TemporaryFolder cache;
  Gpu card{.uuid = "7f3a"};
};

}  // namespace

TEST_CASE("another run can share a card with a gate but not with a timing") {
  const OtherRun other;
  {
    const GpuTurn gate(other.card, GpuTurn::Kind::shared);
    CHECK(other.can_take("lock", LOCK_SH));
    CHECK(!other.can_take("lock", LOCK_EX));
  }
  {
    const GpuTurn timing(other.card, GpuTurn::Kind::alone);
    CHECK(!other.can_take("lock", LOCK_SH));
  }
  const GpuTurn elsewhere(Gpu{.uuid = "8c01"}, GpuTurn::Kind::alone);
  CHECK(other.can_take("lock", LOCK_EX));
}

TEST_CASE("a timing waits for another run's gate and lets no new one start") {
  const OtherRun other;
  const int gate = other.take("lock", LOCK_SH);
  auto timing = std::async(std::launch::async, [&] { const GpuTurn turn(other.card, GpuTurn::Kind::alone); });
  const auto waits = [&] {
    return timing.wait_for(std::chrono::milliseconds(20)) == std::future_status::timeout;
  };
  for (int tries = 0; tries < 500 && other.can_take("queue", LOCK_EX) && waits();) ++tries;
  CHECK(!other.can_take("queue", LOCK_EX));
  CHECK(waits());
  close(gate);
  timing.get();
  CHECK(other.can_take("queue", LOCK_EX));
}

}  // namespace perceptile::testbed
