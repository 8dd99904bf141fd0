// What the scheduler tells the warps, whose lanes wait for each other in shuffles, votes and the like.
#pragma once

namespace perceptile::shim {

void reset_warps(int threads);
bool is_alive(int thread);
void exit_lane(int thread);
void wait_at_barrier(int thread);
void leave_barrier();

/// For when no thread of the block can run.
[[noreturn]] void fail_with_deadlock();

}  // namespace perceptile::shim
