// Hopper's pipeline: one producer thread fills a ring of stages by TMA while two warpgroups of consumers
// multiply. Each stage has a `full` barrier that counts bytes and an `empty` one that counts the warps that
// are done with it.
#pragma once

#include "tile/cluster.cuh"
#include "tile/warp.cuh"

namespace perceptile::tile {

struct Stage {
  std::uint32_t address;
  std::uint32_t full;  ///< the barrier that copies report to
};

class Pipeline {
 public:
  static constexpr int consumer_warps = 8;
  static constexpr int threads = 32 * (consumer_warps + 4);
  static constexpr int barrier_bytes_per_stage = 16;

  /// The barriers follow the stages. `sharers` blocks, the whole cluster or this one alone, write into each
  /// other's stages, so a stage is empty only once all their consumers have left it.
  __device__ Pipeline(std::uint32_t address, int stages, int stage_bytes, int sharers)
      : address_(address), stages_(stages), stage_bytes_(stage_bytes), sharers_(sharers) {}

  /// Called by all threads. Then `produce` runs on one thread and `consume(warp)` on two warpgroups, which
  /// take over the registers that the producer's does not need. `finish_producing` runs on all of the
  /// producer's group.
  template <typename Produce, typename Finish, typename Consume>
  __device__ void run(Produce produce, Finish finish_producing, Consume consume) {
    const int own_warp = warp();
    if (own_warp >= consumer_warps) {
      asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
      if (own_warp == consumer_warps && elected()) produce();
      __syncwarp();
      finish_producing();
    } else {
      asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
      consume(own_warp);
    }
  }

  /// Called by all threads of the cluster, before anything else.
  __device__ void initialise(bool in_cluster) const {
    if (static_cast<int>(threadIdx.x) < stages_) {
      const int stage = static_cast<int>(threadIdx.x);
      asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(full(stage)));
      asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(empty(stage)),
                   "r"(consumer_warps * sharers_));
      asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    }
    __syncthreads();
    if (in_cluster) meet_cluster();
  }

  /// Producer: waits for the next stage to be empty, and announces how much will arrive in it.
  __device__ Stage acquire(int bytes) {
    await(empty(next_), phase_ ^ 1);
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(full(next_)), "r"(bytes)
                 : "memory");
    return advance();
  }

  /// Consumer: waits for the next stage to be full.
  __device__ Stage take() {
    await(full(next_), phase_);
    return advance();
  }

  /// Consumer: hands back the oldest stage that this warp has taken.
  __device__ void release() {
    if (sharers_ == 1) {
      if (lane() == 0)
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(empty(oldest_)) : "memory");
    } else if (lane() < sharers_) {
      asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(in_block(lane(), empty(oldest_)))
                   : "memory");
    }
    if (++oldest_ == stages_) oldest_ = 0;
  }

 private:
  [[nodiscard]] __device__ std::uint32_t full(int stage) const {
    return address_ + stages_ * stage_bytes_ + stage * barrier_bytes_per_stage;
  }
  [[nodiscard]] __device__ std::uint32_t empty(int stage) const { return full(stage) + 8; }

  __device__ Stage advance() {
    const Stage stage{address_ + next_ * stage_bytes_, full(next_)};
    if (++next_ == stages_) {
      next_ = 0;
      phase_ ^= 1;
    }
    return stage;
  }

  __device__ static void await(std::uint32_t barrier, int phase) {
    asm volatile(
        "{ .reg .pred over;\n"
        "again: mbarrier.try_wait.parity.shared::cta.b64 over, [%0], %1;\n"
        "@!over bra again; }" ::"r"(barrier),
        "r"(phase)
        : "memory");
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
