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
__device__ inline void meet_cluster() {
  asm volatile("barrier.cluster.arrive.relaxed;\n\tbarrier.cluster.wait;" ::: "memory");
}

/// An mbarrier. A phase ends when all arrivals have been made and all the bytes that they announced have
/// come.
struct Barrier {
  static constexpr int bytes = 8;

  std::uint32_t address;

  __device__ void initialise(int arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals));
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  }

  __device__ void arrive() const {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory");
  }

  __device__ void arrive_in_block(int rank) const {
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(in_block(rank, address)) : "memory");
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

/// Stores two floats in another block, and counts them at a barrier there. Both addresses come from
/// `in_block`.
__device__ inline void send(std::uint32_t address, std::uint32_t barrier, float low, float high) {
  asm volatile(
      "st.async.shared::cluster.mbarrier::complete_tx::bytes.v2.f32 [%0], {%1, %2}, [%3];" ::"r"(address),
      "f"(low), "f"(high), "r"(barrier)
      : "memory");
}

}  // namespace perceptile::tile
