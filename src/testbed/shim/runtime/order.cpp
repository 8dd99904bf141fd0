#include "order.hpp"

#include <algorithm>
#include <array>
#include <vector>

namespace perceptile::shim::order {
namespace {

using Time = std::uint64_t;

/// What one thread knows to be finished: the accesses of its block before these times.
struct Horizon {
  int thread;
  Time block_start;
  Time barrier;
  Time warp;

  [[nodiscard]] bool covers(Stamp earlier) const {
    const int other = static_cast<int>(earlier.thread);
    return earlier.time >= block_start && (earlier.time < barrier || other == thread ||
                                           (other / warp_size == thread / warp_size && earlier.time < warp));
  }
};

struct Publication {
  Time time;
  Horizon horizon;
  Time block_fence;
  Time device_fence;
};

struct BlockStart {
  Time time;
  uint3 index;
};

Time now = 1;
Time launch_start, block_start, last_barrier, block_fence, device_fence;
Time last_atomic, last_atomic_before_barrier;
std::array<Time, max_warps> whole_warp_met;
std::array<std::array<Time, warp_size>, max_threads> lane_met;  // a vector clock, for partial masks
std::array<Time, max_threads> last_atomic_known;
std::vector<Publication> publications;
std::vector<BlockStart> block_starts;

Horizon horizon() {
  return {running.thread, block_start, last_barrier, whole_warp_met[running.thread / warp_size]};
}

Time acquired() {
  const Time time = std::max(last_atomic_known[running.thread], last_atomic_before_barrier);
  return time > block_start ? time : 0;
}

bool is_published(Stamp earlier) {
  const Time known = acquired();
  auto each = std::ranges::upper_bound(publications, Time{earlier.time}, {}, &Publication::time);
  for (; each != publications.end() && each->time <= known && each->horizon.block_start <= earlier.time;
       ++each) {
    const Time fence = in_this_block(earlier) ? each->block_fence : each->device_fence;
    if ((earlier.time < fence || earlier.is_atomic()) && each->horizon.covers(earlier)) return true;
  }
  return false;
}

}  // namespace

void start_launch() {
  launch_start = ++now;
  publications.clear();
  block_starts.clear();
}

void start_block(uint3 index) {
  block_start = last_barrier = ++now;
  block_starts.push_back({now, index});
}

void synchronise_block() {
  last_barrier = ++now;
  last_atomic_before_barrier = last_atomic;
}

void synchronise_lanes(int warp, unsigned lanes, bool whole_warp) {
  ++now;
  const auto each_thread = [&](auto visit) {
    for (unsigned lane = 0; lane < warp_size; ++lane) {
      if ((lanes >> lane & 1U) != 0) visit(warp * warp_size + static_cast<int>(lane));
    }
  };
  Time atomic = 0;
  each_thread([&](int thread) { atomic = std::max(atomic, last_atomic_known[thread]); });
  each_thread([&](int thread) { last_atomic_known[thread] = atomic; });
  if (whole_warp) {
    whole_warp_met[warp] = now;
    return;
  }
  std::array<Time, warp_size> joined{};
  each_thread([&](int thread) {
    for (int lane = 0; lane < warp_size; ++lane)
      joined[lane] = std::max(joined[lane], lane_met[thread][lane]);
    joined[thread % warp_size] = now;
  });
  each_thread([&](int thread) { lane_met[thread] = joined; });
}

void pass_fence(bool device_wide) {
  block_fence = ++now;
  if (device_wide) device_fence = now;
}

void pass_atomic() {
  last_atomic_known[running.thread] = last_atomic = ++now;
  if (block_fence > block_start) publications.push_back({now, horizon(), block_fence, device_fence});
}

void tick() { ++now; }

Stamp stamp(Access access) { return {now, static_cast<std::uint64_t>(running.thread), access}; }

bool in_this_block(Stamp earlier) { return earlier.time >= block_start; }

bool plainly_precedes(Stamp earlier) { return earlier.time < launch_start || horizon().covers(earlier); }

bool precedes(Stamp earlier) {
  if (plainly_precedes(earlier)) return true;
  const int other = static_cast<int>(earlier.thread);
  const bool same_warp = in_this_block(earlier) && other / warp_size == running.thread / warp_size;
  return (same_warp && earlier.time < lane_met[running.thread][other % warp_size]) || is_published(earlier);
}

bool atomic_since(Stamp earlier) { return earlier.time < acquired(); }

uint3 block_of(Stamp earlier) {
  return std::prev(std::ranges::upper_bound(block_starts, Time{earlier.time}, {}, &BlockStart::time))->index;
}

}  // namespace perceptile::shim::order
