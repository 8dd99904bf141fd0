// Which earlier accesses a GPU is bound to finish before the running thread's next. One clock serves the
// whole process; as blocks run one after another, a time also tells the block and the launch.
#pragma once

#include <cstdint>

#include "scheduler.hpp"

namespace perceptile::shim {

enum class Access : std::uint8_t { read, write, atomic, compare_and_swap };

struct Stamp {
  std::uint64_t time : 46;  ///< 0: never
  std::uint64_t thread : 10;
  Access access;

  bool operator==(const Stamp&) const = default;
  [[nodiscard]] bool is_atomic() const { return access >= Access::atomic; }
};

namespace order {

void start_launch();
void start_block(uint3 index);
void synchronise_block();
void synchronise_lanes(int warp, unsigned lanes, bool whole_warp);
void pass_fence(bool device_wide);
/// After a fence, an atomic publishes what came before it to every thread that makes a later atomic. Their
/// addresses are not compared.
void pass_atomic();
void tick();

Stamp stamp(Access access);
bool in_this_block(Stamp earlier);
/// By the end of a launch, a barrier or the order of one thread: the quick part of `precedes`.
bool plainly_precedes(Stamp earlier);
bool precedes(Stamp earlier);
/// Whether an atomic of the running thread, or of one that it has waited for, came after `earlier`.
bool atomic_since(Stamp earlier);
uint3 block_of(Stamp earlier);

}  // namespace order
}  // namespace perceptile::shim
