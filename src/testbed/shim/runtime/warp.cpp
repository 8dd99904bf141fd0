#include "warp.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>

#include "checker.hpp"
#include "order.hpp"
#include "sanitizer.hpp"
#include "scheduler.hpp"

namespace perceptile::shim {
namespace {

struct Lane {
  Collective kind;
  unsigned mask;
  int source;
  int line;
  std::int64_t value;
  std::int64_t result;
};

struct Warp {
  unsigned alive;
  unsigned waiting;  ///< in a collective
  unsigned at_barrier;
  std::array<Lane, warp_size> lanes;
};

std::array<Warp, max_warps> warps;

unsigned lane_bit(int thread) { return 1U << static_cast<unsigned>(thread % warp_size); }

/// From the highest down, so that the lowest is woken last and runs first.
template <typename Visit>
void each_lane(unsigned lanes, Visit visit) {
  while (lanes != 0) {
    const int lane = warp_size - 1 - std::countl_zero(lanes);
    lanes ^= lane_bit(lane);
    visit(lane);
  }
}

template <typename Test>
unsigned lanes_where(const Warp& warp, unsigned lanes, Test test) {
  unsigned found = 0;
  each_lane(lanes, [&](int lane) { found |= test(warp.lanes[lane]) ? lane_bit(lane) : 0; });
  return found;
}

std::string mask_text(unsigned mask) {
  std::array<char, 16> text{};
  std::snprintf(text.data(), text.size(), "0x%08x", mask);
  return text.data();
}

std::int64_t combine(Collective kind, std::int64_t a, std::int64_t b) {
  switch (kind) {
    case Collective::add:
      return a + b;
    case Collective::min:
      return std::min(a, b);
    case Collective::max:
      return std::max(a, b);
    case Collective::bit_and:
      return a & b;
    case Collective::bit_xor:
      return a ^ b;
    default:
      return a | b;
  }
}

/// What a shuffle reads from a lane that takes no part, which CUDA leaves undefined. In every type these are
/// in turn huge, negative and 0, so that a sum, a maximum and a minimum all go wrong.
std::int64_t junk() {
  static unsigned turn = 0;
  return std::array<std::int64_t, 3>{0x7B7B7B7B7B7B7B7B, -0x0505050505050506, 0}[turn++ % 3];
}

void release(Warp& warp, unsigned group) {
  const int first = std::countr_zero(group);
  const int index = static_cast<int>(&warp - warps.data());
  const Collective kind = warp.lanes[first].kind;
  std::int64_t total = kind == Collective::active ? group : warp.lanes[first].value;
  if (kind >= Collective::add) {
    each_lane(group ^ lane_bit(first),
              [&](int lane) { total = combine(kind, total, warp.lanes[lane].value); });
  }
  each_lane(group, [&](int lane) {
    Lane& own = warp.lanes[lane];
    if (kind == Collective::shuffle) {
      own.result = (group & lane_bit(own.source)) != 0 ? warp.lanes[own.source].value : junk();
    } else if (kind == Collective::match) {
      own.result = lanes_where(warp, group, [&](const Lane& other) { return other.value == own.value; });
    } else {
      own.result = total;
    }
    wake(index * warp_size + lane);
  });
  warp.waiting &= ~group;
  if (checking && kind != Collective::active)
    order::synchronise_lanes(index, group, warp.lanes[first].mask == ~0U);
}

void release_if_complete(Warp& warp, const Lane& lane) {
  const unsigned group = lane.mask & warp.alive;
  if (lane.kind == Collective::active || (group & ~warp.waiting) != 0) return;
  const auto agrees = [&](const Lane& other) {
    return other.kind == lane.kind && (other.mask & warp.alive) == group;
  };
  if (lanes_where(warp, group, agrees) == group) release(warp, group);
}

/// Once no lane can run, those that ask for the active mask on one line are as converged as they can be.
void release_converged(Warp& warp) {
  if (warp.waiting == 0 || (warp.waiting | warp.at_barrier) != warp.alive) return;
  const unsigned asking =
      lanes_where(warp, warp.waiting, [](const Lane& lane) { return lane.kind == Collective::active; });
  if (asking == 0) return;
  int line = warp.lanes[std::countr_zero(asking)].line;
  each_lane(asking, [&](int lane) { line = std::min(line, warp.lanes[lane].line); });
  release(warp, lanes_where(warp, asking, [&](const Lane& lane) { return lane.line == line; }));
}

}  // namespace

void reset_warps(int threads) {
  for (Warp& warp : warps) {
    warp.alive = threads >= warp_size ? ~0U : lane_bit(std::max(threads, 0)) - 1;
    warp.waiting = warp.at_barrier = 0;
    threads -= warp_size;
  }
}

bool is_alive(int thread) { return (warps[thread / warp_size].alive & lane_bit(thread)) != 0; }

void exit_lane(int thread) {
  Warp& warp = warps[thread / warp_size];
  warp.alive &= ~lane_bit(thread);
  each_lane(warp.waiting, [&](int lane) {
    if ((warp.waiting & lane_bit(lane)) != 0) release_if_complete(warp, warp.lanes[lane]);
  });
  release_converged(warp);
}

void wait_at_barrier(int thread) {
  Warp& warp = warps[thread / warp_size];
  warp.at_barrier |= lane_bit(thread);
  release_converged(warp);
}

void leave_barrier() {
  for (Warp& warp : warps) warp.at_barrier = 0;
}

void fail_with_deadlock() {
  // A barrier opens once all have come, so some lane is in a collective.
  const Warp& warp = *std::ranges::find_if(warps, [](const Warp& each) { return each.waiting != 0; });
  const int lane = std::countr_zero(warp.waiting);
  running.thread = static_cast<int>(&warp - warps.data()) * warp_size + lane;
  fail(Fault::synccheck, "is in a deadlock on line " + std::to_string(warp.lanes[lane].line) +
                             ": not every lane of its mask " + mask_text(warp.lanes[lane].mask) +
                             " makes the same call with that mask");
}

int lane_index() noexcept { return running.thread % warp_size; }

std::int64_t collective(Collective kind, unsigned mask, std::int64_t value, int source, int line) noexcept {
  if (checking) settle_accesses();
  if ((mask & lane_bit(running.thread)) == 0) {
    fail(Fault::synccheck,
         "is not in the mask " + mask_text(mask) + " that it gives on line " + std::to_string(line));
  }
  Warp& warp = warps[running.thread / warp_size];
  Lane& own = warp.lanes[running.thread % warp_size];
  own = {kind, mask, source, line, value, 0};
  warp.waiting |= lane_bit(running.thread);
  release_if_complete(warp, own);
  release_converged(warp);
  suspend();
  return own.result;
}

}  // namespace perceptile::shim
