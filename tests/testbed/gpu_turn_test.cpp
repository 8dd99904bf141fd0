#include "testbed/gpu_turn.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdlib>

#include "support/catch.hpp"
#include "testbed/process.hpp"

namespace perceptile::testbed {

TEST_CASE("another process can share a card with a gate but not with a timing") {
  const TemporaryFolder cache;
  setenv("XDG_CACHE_HOME", cache.path().c_str(), 1);
  const Gpu card{.address = "0-7-0"};
  const auto can_take = [&](int operation) {
    const int descriptor = open((cache.path() / "perceptile/gpu-0-7-0.lock").c_str(), O_RDWR | O_CLOEXEC);
    REQUIRE(descriptor >= 0);
    const bool taken = flock(descriptor, operation | LOCK_NB) == 0;
    close(descriptor);
    return taken;
  };
  {
    const GpuTurn gate(card, GpuTurn::Kind::shared);
    CHECK(can_take(LOCK_SH));
    CHECK(!can_take(LOCK_EX));
  }
  {
    const GpuTurn timing(card, GpuTurn::Kind::alone);
    CHECK(!can_take(LOCK_SH));
  }
  const GpuTurn elsewhere(Gpu{.address = "0-8-0"}, GpuTurn::Kind::alone);
  CHECK(can_take(LOCK_EX));
}

}  // namespace perceptile::testbed
