#include "scheduler.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <boost/context/detail/fcontext.hpp>
#include <cmath>
#include <numbers>
#include <numeric>
#include <random>
#include <span>
#include <utility>
#include <vector>

#include "checker.hpp"
#include "order.hpp"
#include "sanitizer.hpp"
#include "shared_memory.hpp"
#include "warp.hpp"

uint3 perceptile_shim_thread_index, perceptile_shim_block_index;
dim3 perceptile_shim_block_size, perceptile_shim_grid_size;

namespace perceptile::shim {
namespace {

// Boost's fiber class unwinds a stack that is given up, and a faulty kernel must not run any further.
namespace context = boost::context::detail;

constexpr std::size_t stack_bytes = std::size_t{256} * 1024;
constexpr std::size_t guard_bytes = std::size_t{64} * 1024;

struct Thread {
  uint3 index;
  context::fcontext_t context;  ///< null unless it is suspended
  char* stack;
};

struct Barrier {
  int line = 0;
  int first = 0;  ///< to arrive
  int arrived = 0;
  int votes = 0;
};

struct Block {
  int alive = 0;
  int passed_by = -1;  ///< a thread that has run to the kernel's closing brace
  Barrier open;
  Votes last_votes{};
  std::uint32_t idle_polls = 0;
};

struct Launch {
  Work work{};
  const char* name = "";
  int threads = 0;
  cudaError_t status = cudaSuccess;
  context::fcontext_t host = nullptr;
  std::vector<int> turns;  ///< every thread, the first to run last
};

Launch launch;
Block block;
std::array<Thread, max_threads> threads;
std::vector<int> ready;
std::vector<char*> stacks;
std::vector<char*> free_stacks;
std::minstd_rand shuffler;  // with a fixed seed, so that a process repeats

/// The side that gets control stores where the other can be resumed.
void arrive(context::transfer_t from) {
  if (from.data != nullptr) *static_cast<context::fcontext_t*>(from.data) = from.fctx;
}

[[noreturn]] void leave_for(context::fcontext_t other) {
  context::jump_fcontext(other, nullptr);
  __builtin_unreachable();
}

void add_stack() {
  void* memory = mmap(nullptr, guard_bytes + stack_bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED || mprotect(memory, guard_bytes, PROT_NONE) != 0) return;
  // Staggered, or the tops of all stacks would share a few sets of the cache.
  stacks.push_back(static_cast<char*>(memory) + guard_bytes - stacks.size() % 64 * 320);
  free_stacks.push_back(stacks.back());
}

Thread& take_ready() {
  if (ready.empty()) fail_with_deadlock();
  running.thread = ready.back();
  ready.pop_back();
  Thread& thread = threads[running.thread];
  perceptile_shim_thread_index = thread.index;
  return thread;
}

void run_threads(context::transfer_t from) noexcept;

context::fcontext_t enter(Thread& thread) {
  if (thread.context == nullptr) {
    if (free_stacks.empty()) add_stack();
    if (free_stacks.empty()) refuse_launch(cudaErrorLaunchOutOfResources);
    thread.stack = free_stacks.back();
    free_stacks.pop_back();
    thread.context = context::make_fcontext(thread.stack + stack_bytes, stack_bytes, run_threads);
  }
  running.stack = {thread.stack, stack_bytes};
  return std::exchange(thread.context, nullptr);
}

void release_barrier() {
  if (block.passed_by >= 0) {
    running.thread = block.open.first;
    fail(Fault::barrier, "waits at the barrier on line " + std::to_string(block.open.line) + ", which " +
                             thread_name(block.passed_by) + " went past");
  }
  block.last_votes = {block.open.votes, block.open.arrived};
  block.open = {};
  block.idle_polls = 0;
  if (checking) order::synchronise_block();
  for (const int thread : launch.turns) {
    if (is_alive(thread)) ready.push_back(thread);
  }
  leave_barrier();
}

void run_threads(context::transfer_t from) noexcept {
  arrive(from);
  char* const stack = threads[running.thread].stack;
  for (;;) {
    launch.work.run(launch.work.arguments);
    if (checking) settle_accesses();
    block.idle_polls = 0;
    if (--block.alive == 0) break;
    exit_lane(running.thread);
    if (block.open.arrived == block.alive) release_barrier();
    Thread& next = take_ready();
    if (next.context != nullptr) {
      free_stacks.push_back(stack);
      leave_for(enter(next));
    }
    next.stack = stack;
  }
  free_stacks.push_back(stack);
  leave_for(launch.host);
}

void run_block(uint3 index) {
  perceptile_shim_block_index = index;
  block = {};
  block.alive = launch.threads;
  ready = launch.turns;
  reset_warps(launch.threads);
  reset_shared();
  if (checking) order::start_block(index);
  context::jump_fcontext(enter(take_ready()), static_cast<void*>(&launch.host));
}

/// Returns the accesses of the block's busiest thread.
std::uint64_t settle_load() {
  std::uint64_t most = 0;
  for (std::uint64_t& own : std::span(load.of_thread).first(launch.threads)) {
    load.work += own;
    most = std::max(most, std::exchange(own, 0));
  }
  return most;
}

void deal_turns(dim3 size) {
  int count = 0;
  for (unsigned z = 0; z < size.z; ++z) {
    for (unsigned y = 0; y < size.y; ++y) {
      for (unsigned x = 0; x < size.x; ++x) threads[count++] = {{x, y, z}, nullptr, nullptr};
    }
  }
  std::vector<int> warps((count + warp_size - 1) / warp_size);
  std::iota(warps.begin(), warps.end(), 0);
  std::shuffle(warps.begin(), warps.end(), shuffler);
  launch.threads = count;
  launch.turns.clear();
  for (const int warp : warps) {
    for (int thread = std::min(count, (warp + 1) * warp_size) - 1; thread >= warp * warp_size; --thread)
      launch.turns.push_back(thread);
  }
}

/// After the last block and the first, the multiples of three irrational numbers spread evenly along each
/// axis.
uint3 sampled_block(dim3 grid, int number) {
  const auto along = [&](unsigned size, double step) {
    if (number < 2) return number == 0 ? size - 1 : 0;
    return static_cast<unsigned>(size * std::fmod(number * step, 1.0));
  };
  return {along(grid.x, std::numbers::phi), along(grid.y, std::numbers::sqrt2),
          along(grid.z, std::numbers::sqrt3)};
}

std::string coordinates(uint3 index) {
  return "(" + std::to_string(index.x) + "," + std::to_string(index.y) + "," + std::to_string(index.z) + ")";
}

}  // namespace

cudaError_t run_grid(dim3 grid, dim3 size, const Work& work) {
  if (stacks.empty()) add_stack();
  if (stacks.empty()) return cudaErrorLaunchOutOfResources;
  perceptile_shim_grid_size = grid;
  perceptile_shim_block_size = size;
  launch.work = work;
  launch.status = cudaSuccess;
  deal_turns(size);
  if (checking) order::start_launch();

  // A stride that shares no factor with the count visits every block once.
  const std::uint64_t count = std::uint64_t{grid.x} * grid.y * grid.z;
  std::uint64_t at = shuffler() % count;
  std::uint64_t stride = shuffler() % count;
  while (std::gcd(stride, count) != 1) ++stride;

  std::uint64_t busiest = 0;
  running.on_device = true;
  running.arguments = {work.arguments, work.bytes};
  const std::uint64_t wanted = sampled_blocks < 0 ? count : std::min<std::uint64_t>(count, sampled_blocks);
  for (std::uint64_t done = 0; done < wanted && launch.status == cudaSuccess; ++done) {
    run_block(wanted < count
                  ? sampled_block(grid, static_cast<int>(done))
                  : uint3{static_cast<unsigned>(at % grid.x), static_cast<unsigned>(at / grid.x % grid.y),
                          static_cast<unsigned>(at / grid.x / grid.y)});
    at = (at + stride) % count;
    if (checking) busiest = std::max(busiest, settle_load());
  }
  running.on_device = false;
  load.span += busiest;

  if (launch.status == cudaSuccess) {
    activity = {activity.launches + 1, activity.blocks + count, activity.threads + count * launch.threads};
  } else {
    free_stacks = stacks;
    if (checking) {
      drop_accesses();
      for (char* stack : stacks) __asan_unpoison_memory_region(stack, stack_bytes);
    }
  }
  return launch.status;
}

void suspend() {
  Thread& own = threads[running.thread];
  Thread& next = take_ready();
  if (&next != &own) arrive(context::jump_fcontext(enter(next), static_cast<void*>(&own.context)));
}

void wake(int thread) { ready.push_back(thread); }

void poll(bool progress) {
  block.idle_polls = progress ? 0 : block.idle_polls + 1;
  if (progress || block.idle_polls % 64 != 0) return;
  if (block.idle_polls > 1U << 24U) {
    fail(Fault::synccheck, "is in a deadlock: it spins on a value that no thread of its block changes");
  }
  ready.insert(ready.begin(), running.thread);
  suspend();
}

void refuse_launch(cudaError_t error) {
  launch.status = error;
  leave_for(launch.host);
}

void fail(Fault fault, const std::string& deed, const void* caller) {
  if (!running.on_device) std::abort();  // host code called a device function, which nvcc does not compile
  record_fault(fault,
               std::string("in kernel ") + launch.name + ", " + thread_name(running.thread) + " of " +
                   block_name(perceptile_shim_block_index) + " " + deed,
               caller);
  refuse_launch(fault_status());
}

std::string thread_name(int thread) { return "thread " + coordinates(threads[thread].index); }
std::string block_name(uint3 index) { return "block " + coordinates(index); }

void enter_kernel(const char* name) noexcept { launch.name = name; }

void reach_end() noexcept { block.passed_by = running.thread; }

void launch_bounds(int most, int /*blocks*/, int /*cluster*/) noexcept {
  if (launch.threads > most) refuse_launch(cudaErrorInvalidValue);
}

Votes barrier(bool vote, int line) noexcept {
  if (checking) settle_accesses();
  Barrier& open = block.open;
  if (open.arrived++ == 0) {
    open.line = line;
    open.first = running.thread;
  } else if (open.line != line) {
    fail(Fault::barrier, "waits at the barrier on line " + std::to_string(line) + ", and " +
                             thread_name(open.first) + " at the one on line " + std::to_string(open.line));
  }
  open.votes += vote ? 1 : 0;
  if (open.arrived == block.alive) {
    release_barrier();
  } else {
    wait_at_barrier(running.thread);
  }
  suspend();
  return block.last_votes;
}

void trap(const char* reason) noexcept { fail(Fault::trap, reason); }

}  // namespace perceptile::shim
