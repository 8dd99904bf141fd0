// Hopper's pipeline: one producer thread fills a ring of stages by TMA while one or two warpgroups of
// consumers multiply. Each stage has a `full` barrier that counts bytes and an `empty` one that counts the
// warps that are done with it.
#pragma once

#include "tile/cluster.cuh"
#include "tile/warp.cuh"

namespace perceptile::tile {

struct Stage {
  std::uint32_t address;
  Barrier full;
};

/// The block's last warpgroup is the producer's, and the others consume.
class Pipeline {
 public:
  static constexpr int most_threads = 384;

  /// The barriers follow the stages. `sharers` blocks, the whole cluster or this one alone, write into each
  /// other's stages, so a stage is empty only once all their consumers have left it.
  __device__ Pipeline(std::uint32_t address, int stages, int stage_bytes, int sharers)
      : address_(address), stages_(stages), stage_bytes_(stage_bytes), sharers_(sharers) {}

  /// Called by all threads of the cluster. `produce()` runs on one thread, and `consume(warp)` on the
  /// consumers, which take over the registers that the producer's group does not need.
  template <typename Produce, typename Consume>
  __device__ void run(bool in_cluster, Produce produce, Consume consume) {
    const int consumers = static_cast<int>(blockDim.x) / 32 - 4;
    const int own_warp = warp();
    if (own_warp == 0 && lane() < stages_) {
      full(lane()).initialise(1);
      empty(lane()).initialise(consumers * sharers_);
    }
    if (own_warp == 1 && lane() < consumers) spare(lane()).initialise(1);
    __syncthreads();
    if (in_cluster) meet_cluster();
    if (own_warp >= consumers) {
      asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
      if (own_warp == consumers && elected()) produce();
      __syncwarp();
      if (sharers_ > 1) meet_cluster();
    } else {
      asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
      consume(own_warp);
      if (sharers_ > 1) meet_cluster();  // the other block may still be releasing this one's stages
    }
  }

  [[nodiscard]] __device__ int stages() const { return stages_; }
  [[nodiscard]] __device__ Stage stage(int index) const {
    return {address_ + index * stage_bytes_, full(index)};
  }
  /// A barrier of one arrival for a consumer warp's own use.
  [[nodiscard]] __device__ Barrier spare(int warp) const { return barrier(2 * stages_ + warp); }

  /// Producer: waits for the next stage to be empty, and announces how much will arrive in it.
  __device__ Stage acquire(int bytes) {
    empty(next_).await(phase_ ^ 1);
    full(next_).arrive_expecting(bytes);
    return advance();
  }

  /// Consumer: waits for the next stage to be full.
  __device__ Stage take() {
    full(next_).await(phase_);
    return advance();
  }

  /// Consumer: hands back the oldest stage that this warp has taken.
  __device__ void release() {
    if (sharers_ == 1) {
      if (lane() == 0) empty(oldest_).arrive();
    } else if (lane() < sharers_) {
      empty(oldest_).arrive_in_block(lane());
    }
    if (++oldest_ == stages_) oldest_ = 0;
  }

 private:
  [[nodiscard]] __device__ Barrier barrier(int index) const {
    return {address_ + stages_ * stage_bytes_ + index * Barrier::bytes};
  }
  [[nodiscard]] __device__ Barrier full(int index) const { return barrier(2 * index); }
  [[nodiscard]] __device__ Barrier empty(int index) const { return barrier(2 * index + 1); }

  __device__ Stage advance() {
    const Stage current = stage(next_);
    if (++next_ == stages_) {
      next_ = 0;
      phase_ ^= 1;
    }
    return current;
  }

  /// True in one lane of the warp, in a way that lets the compiler keep TMA's operands in uniform registers.
  __device__ static bool elected() {
    int chosen = 0;
    asm volatile("{ .reg .pred one; elect.sync _|one, 0xffffffff; selp.b32 %0, 1, 0, one; }" : "=r"(chosen));
    return chosen != 0;
  }

  std::uint32_t address_;
  int stages_;
  int stage_bytes_;
  int sharers_;
  int next_ = 0;
  int oldest_ = 0;
  int phase_ = 0;
};

}  // namespace perceptile::tile
