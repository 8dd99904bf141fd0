// Hopper's clusters: blocks that run at the same time and reach into each other's shared memory.
#pragma once

#include <cstdint>

namespace perceptile::tile {

/// The address that block `rank` of the cluster has for what this block has at `address`.
__device__ inline std::uint32_t in_block(int rank, std::uint32_t address) {
  std::uint32_t remote = 0;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(remote) : "r"(address), "r"(rank));
  return remote;
}

__device__ inline void store_remote(std::uint32_t address, float low, float high) {
  asm volatile("st.shared::cluster.v2.f32 [%0], {%1, %2};" ::"r"(address), "f"(low), "f"(high) : "memory");
}

/// A barrier for all threads of the cluster, which also orders their accesses to memory.
__device__ inline void sync_cluster() {
  asm volatile("barrier.cluster.arrive;\n\tbarrier.cluster.wait;" ::: "memory");
}

/// The same barrier without the ordering, which would wait for stores to global memory.
__device__ inline void meet_cluster() {
  asm volatile("barrier.cluster.arrive.relaxed;\n\tbarrier.cluster.wait;" ::: "memory");
}

}  // namespace perceptile::tile
