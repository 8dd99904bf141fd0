// Runs a grid on the calling thread, one block after another. A CUDA thread runs until it ends or must wait;
// only then does it keep its fiber, so a kernel that never waits uses a single one.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include "../include/perceptile_shim/engine.h"
#include "faults.hpp"

// Kernels know these as constants, under CUDA's names.
extern "C" {
extern uint3 perceptile_shim_thread_index, perceptile_shim_block_index;
extern dim3 perceptile_shim_block_size, perceptile_shim_grid_size;
}

namespace perceptile::shim {

constexpr int max_threads = 1024;
constexpr int warp_size = 32;
constexpr int max_warps = max_threads / warp_size;

struct Span {
  std::uintptr_t start = 0;
  std::size_t bytes = 0;

  Span() = default;
  Span(const volatile void* data, std::size_t size)
      : start(reinterpret_cast<std::uintptr_t>(data)), bytes(size) {}
  [[nodiscard]] bool holds(std::uintptr_t address) const { return address - start < bytes; }
  [[nodiscard]] std::uintptr_t end() const { return start + bytes; }
};

/// The CUDA thread that has the processor.
struct Running {
  bool on_device = false;
  int thread = 0;
  Span stack;
  Span arguments;
};
inline Running running;

struct Activity {
  std::uint64_t launches = 0, blocks = 0, threads = 0;
};
inline Activity activity;

/// See `take_work` in control.h.
struct Load {
  std::uint64_t work = 0, span = 0;
  std::array<std::uint64_t, max_threads> of_thread{};  ///< in the block that is running
};
inline Load load;

/// See `sample_blocks` in control.h. Negative for all.
inline int sampled_blocks = -1;

cudaError_t run_grid(dim3 grid, dim3 size, const Work& work);

/// Until another thread calls `wake`. The thread woken last runs first.
void suspend();
void wake(int thread);
/// For a thread that may be spinning on memory. `progress` says that it has changed something.
void poll(bool progress);

/// Ends the launch with an error and no fault, as if it had been refused.
[[noreturn]] void refuse_launch(cudaError_t error);
/// Ends the launch. `deed` follows the running thread's name.
[[noreturn]] void fail(Fault fault, const std::string& deed, const void* caller = nullptr);

std::string thread_name(int thread);
std::string block_name(uint3 index);

}  // namespace perceptile::shim
