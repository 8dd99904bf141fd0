#pragma once

namespace perceptile::tile {

/// Asks L2 for the line.
__device__ inline void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

}  // namespace perceptile::tile
