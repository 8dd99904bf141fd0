#pragma once

namespace perceptile::tile {

/// A barrier for `threads` of the block, in whole warps. They may reach it by different branches.
struct NamedBarrier {
  int id;
  int threads;

  __device__ void arrive() const {
    __syncwarp();
    asm volatile("bar.arrive %0, %1;" ::"r"(id), "r"(threads) : "memory");
  }
  __device__ void sync() const {
    __syncwarp();
    asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(threads) : "memory");
  }
};

}  // namespace perceptile::tile
