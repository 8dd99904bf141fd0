// Hopper's pipeline: two producer warps, one for each operand, fill a ring of stages by TMA while one or
// two warpgroups of consumers multiply. Each stage has a `full` barrier that counts bytes and an `empty` one
// that counts the warps that are done with it.
#pragma once

#include <cstddef>
#include <type_traits>

#include "tile/cluster.cuh"
#include "tile/warp.cuh"

namespace perceptile::tile {

struct Stage {
  std::uint32_t address;
  Barrier full;
};

/// The consumers' warpgroups come first in the block, and then the producers'. A step of a small tile is some
/// 200 cycles, so every instruction in `fill`, `take` and `release` counts.
class Pipeline {
 public:
  static constexpr int max_threads = 384;
  static constexpr int threads_with_finishers = 640;
  static constexpr int max_stages = 12;

  /// The barriers follow the stages. `sharers` blocks, the whole cluster or this one alone, write into each
  /// other's stages, so a stage is empty only once all their consumers have left it.
  __device__ Pipeline(std::uint32_t address, int stages, int stage_bytes, int sharers)
      : first_{address, {address + stages * stage_bytes}},
        next_(first_),
        stage_bytes_(stage_bytes),
        ring_bytes_(stages * Barrier::bytes),
        sharers_(sharers),
        empties_(first_.full.address + empty_offset) {
    if (sharers > 1) empties_ = in_block(lane() % 2, empties_);
  }

  /// Called by all threads of the cluster. `produce_a()` and `produce_b()` each run on one warp, and
  /// `consume(warp)` on the consumers, which take over the registers that the producers' group does not need.
  ///
  /// With a `finish(warp)`, the block has two warpgroups of consumers and, after the producers, two of
  /// finishers. They get the spare registers instead, and the consumers keep enough for 128 columns of sums.
  template <typename ProduceA, typename ProduceB, typename Consume, typename Finish = std::nullptr_t>
  __device__ void run(bool in_cluster, ProduceA produce_a, ProduceB produce_b, Consume consume,
                      Finish finish = nullptr) {
    constexpr bool has_finishers = !std::is_null_pointer_v<Finish>;
    const int consumers = has_finishers ? 8 : static_cast<int>(blockDim.x) / 32 - 4;
    const int role = warp();
    if (role < 3 && elected()) {  // one warp for each row of barriers: full, empty and spare
      const int arrivals = role == 0 ? 2 : role == 1 ? consumers * sharers_ : 1;
#pragma unroll
      for (int i = 0; i < max_stages; ++i)
        Barrier{first_.full.address + role * empty_offset + i * Barrier::bytes}.initialise(arrivals);
      if (in_cluster) Barrier::publish();
    }
    __syncthreads();
    if (in_cluster) sync_cluster();
    if constexpr (has_finishers) {
      if (role >= consumers + 4) {
        asm volatile("setmaxnreg.inc.sync.aligned.u32 128;");
        finish(role - consumers - 4);
        if (in_cluster) sync_cluster();
        return;
      }
    }
    if (role >= consumers) {
      asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(has_finishers ? 32 : 40));
      if (role == consumers) produce_a();
      if (role == consumers + 1) produce_b();
      if (in_cluster) sync_cluster();
    } else {
      if constexpr (!has_finishers) asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
      consume(role);
      if (in_cluster) sync_cluster();  // others may still be using this block's shared memory
    }
  }

  /// A barrier of one arrival for a consumer warp's own use.
  [[nodiscard]] __device__ Barrier spare(int warp) const {
    return {first_.full.address + 2 * empty_offset + warp * Barrier::bytes};
  }

  /// Producer: waits for the next stage to be empty. One lane then announces `bytes`, and calls
  /// `copy(stage)`.
  template <typename Copy>
  __device__ void fill(int bytes, Copy copy) {
    Barrier{next_.full.address + empty_offset}.await(phase_ ^ 1);
    if (elected()) {
      next_.full.arrive_expecting(bytes);
      copy(next_);
    }
    advance();
  }

  /// Consumer: waits for the next stage to be full.
  __device__ Stage take() {
    next_.full.await(phase_);
    return advance();
  }

  /// Consumer: hands back a stage that this warp has taken.
  __device__ void release(Stage stage, bool really = true) const {
    Barrier{empties_ + (stage.full.address - first_.full.address)}.arrive_if(really && lane() < sharers_);
  }

 private:
  static constexpr int empty_offset = max_stages * Barrier::bytes;

  __device__ Stage advance() {
    const Stage current = next_;
    next_ = {next_.address + stage_bytes_, {next_.full.address + Barrier::bytes}};
    if (next_.full.address == first_.full.address + ring_bytes_) {
      next_ = first_;
      phase_ ^= 1;
    }
    return current;
  }

  Stage first_;
  Stage next_;
  int stage_bytes_;
  int ring_bytes_;
  int sharers_;
  std::uint32_t empties_;  ///< in the block that this lane reports to
  int phase_ = 0;
};

}  // namespace perceptile::tile
