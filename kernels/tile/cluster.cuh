// Hopper's barriers in shared memory, and its clusters: blocks that run together and reach into each other's.
#pragma once

#include <cstdint>

namespace perceptile::tile {

/// Of a cluster's size: 1, 2, 4 or 8. Shifting by it spares a division.
__host__ __device__ constexpr int log2_of(int blocks) { return blocks / 2 - blocks / 8; }

/// The address that block `rank` of the cluster has for what this block has at `address`.
__device__ inline std::uint32_t in_block(int rank, std::uint32_t address) {
  std::uint32_t remote = 0;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(remote) : "r"(address), "r"(rank));
  return remote;
}

/// A barrier for all threads of the cluster. It does not order memory, which would mean waiting for global
/// stores.
__device__ inline void sync_cluster() {
  asm volatile("barrier.cluster.arrive.relaxed;\n\tbarrier.cluster.wait;" ::: "memory");
}

/// An mbarrier. A phase ends when all arrivals have been made and all the bytes that they announced have
/// come.
struct Barrier {
  static constexpr int bytes = 8;

  std::uint32_t address;

  __device__ void initialise(int arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals));
  }

  /// Between the last `initialise` and the barrier that tells the cluster of it.
  __device__ static void publish() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

  /// The barrier may be another block's. The condition is a predicate, and costs no branch.
  __device__ void arrive_if(bool condition) const {
    asm volatile(
        "{ .reg .pred on; setp.ne.b32 on, %1, 0; @on mbarrier.arrive.shared::cluster.b64 _, [%0]; }" ::"r"(
            address),
        "r"(condition ? 1 : 0)
        : "memory");
  }

  __device__ void arrive_expecting(int count) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(count)
                 : "memory");
  }

  /// Waits for the end of a phase of this parity.
  __device__ void await(int parity) const {
    asm volatile(
        "{ .reg .pred over;\n"
        "again: mbarrier.try_wait.parity.shared::cta.b64 over, [%0], %1;\n"
        "@!over bra again; }" ::"r"(address),
        "r"(parity)
        : "memory");
  }
};

/// Makes this thread's stores to shared memory visible to the copies that are started after the next barrier.
__device__ inline void fence_for_copies() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

/// Starts a copy into block `rank`, whose `barrier` counts the bytes.
__device__ inline void send(int rank, std::uint32_t to, Barrier barrier, std::uint32_t from, int bytes) {
  asm volatile(
      "cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
          in_block(rank, to)),
      "r"(from), "r"(bytes), "r"(in_block(rank, barrier.address))
      : "memory");
}

/// The same for 16 bytes from registers.
__device__ inline void send(int rank, std::uint32_t to, Barrier barrier, uint4 words) {
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%1, %2, %3, %4}, [%5];" ::"r"(
          in_block(rank, to)),
      "r"(words.x), "r"(words.y), "r"(words.z), "r"(words.w), "r"(in_block(rank, barrier.address))
      : "memory");
}

/// True in one lane of the warp, in a way that lets the compiler keep that lane's operands in uniform
/// registers.
__device__ inline bool elected() {
  int chosen = 0;
  asm volatile("{ .reg .pred one; elect.sync _|one, 0xffffffff; selp.b32 %0, 1, 0, one; }" : "=r"(chosen));
  return chosen != 0;
}

}  // namespace perceptile::tile
