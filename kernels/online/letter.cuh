#pragma once

#include "tile/relaxed.cuh"

namespace perceptile::online {

/// Four words on their way to another block of the same launch, through L2. Each carries the launch's stamp,
/// so no fence is needed. A block waits only for blocks with lower numbers, which are started first.
class alignas(16) Letter {
 public:
  __device__ void post(uint4 words, unsigned stamp) {
    const auto stamped = [&](std::uint32_t word) { return std::uint64_t{stamp} << 32U | word; };
    tile::store_relaxed(words_, stamped(words.x), stamped(words.y));
    tile::store_relaxed(words_ + 2, stamped(words.z), stamped(words.w));
  }

  [[nodiscard]] __device__ uint4 await(unsigned stamp) const {
    for (int round = 0;; ++round) {
      if (round == 1 << 25) __trap();  // after many seconds, so that a fault is an error and not a hang
      const ulonglong2 low = tile::load_relaxed(words_);
      const ulonglong2 high = tile::load_relaxed(words_ + 2);
      const auto fresh = [&](std::uint64_t word) { return word >> 32U == stamp; };
      const auto content = [](std::uint64_t word) { return static_cast<std::uint32_t>(word); };
      if (fresh(low.x) && fresh(low.y) && fresh(high.x) && fresh(high.y))
        return {content(low.x), content(low.y), content(high.x), content(high.y)};
    }
  }

 private:
  std::uint64_t words_[4];
};

}  // namespace perceptile::online
