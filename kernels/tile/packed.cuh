// Quads of the packed optimiser state that reference/packed.hpp describes.
#pragma once

#include "reference/packed.hpp"
#include "tile/quad.cuh"

namespace perceptile::tile {

/// The upper or the lower halves of four words.
__device__ inline uint2 upper_halves(Quad<std::uint32_t> words) {
  return {__byte_perm(words[0], words[1], 0x7632), __byte_perm(words[2], words[3], 0x7632)};
}
__device__ inline uint2 lower_halves(Quad<std::uint32_t> words) {
  return {__byte_perm(words[0], words[1], 0x5410), __byte_perm(words[2], words[3], 0x5410)};
}

__device__ inline Quad<std::uint32_t> from_halves(uint2 upper, uint2 lower) {
  return {{__byte_perm(lower.x, upper.x, 0x5410), __byte_perm(lower.x, upper.x, 0x7632),
           __byte_perm(lower.y, upper.y, 0x5410), __byte_perm(lower.y, upper.y, 0x7632)}};
}

struct SplitWeights {
  uint2 operands;
  uint2 remainders;

  __device__ static SplitWeights of(Quad<float> weights) {
    Quad<std::uint32_t> words;
    for (int i = 0; i < 4; ++i) words[i] = reference::split_weight(__float_as_uint(weights[i]));
    return {upper_halves(words), lower_halves(words)};
  }

  [[nodiscard]] __device__ Quad<float> joined() const {
    const Quad<std::uint32_t> words = from_halves(operands, remainders);
    Quad<float> weights;
    for (int i = 0; i < 4; ++i) weights[i] = __uint_as_float(reference::join_weight(words[i]));
    return weights;
  }
};

/// Rounds to bf16 without bias, if `noise` is uniform below 2^16. Rounding to nearest would stall a moment
/// whose steps are under half a unit in the last place, as AdamW's second is.
__device__ inline uint2 round_stochastically(Quad<float> moments, std::uint32_t noise) {
  Quad<std::uint32_t> words;
  for (int i = 0; i < 4; ++i) words[i] = __float_as_uint(moments[i]) + noise;
  return upper_halves(words);
}

__device__ inline Quad<float> widen_moments(uint2 moments) {
  const Quad<std::uint32_t> words = from_halves(moments, {0, 0});
  return {{__uint_as_float(words[0]), __uint_as_float(words[1]), __uint_as_float(words[2]),
           __uint_as_float(words[3])}};
}

}  // namespace perceptile::tile
