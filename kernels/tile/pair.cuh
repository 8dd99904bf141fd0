// Two 16-bit values in a word, one instruction for both. They need sm_80 or later.
#pragma once

#include "tile/quad.cuh"

namespace perceptile::tile {

/// As `pack`, after ReLU, which lets NaN through.
template <typename T>
__device__ std::uint32_t pack_positive(float low, float high) {
  std::uint32_t word = 0;
  // NOLINTNEXTLINE(bugprone-branch-clone): the check does not read assembly
  if constexpr (std::is_same_v<T, __half>) {
    asm("cvt.rn.relu.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.relu.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  }
  return word;
}

template <typename T>
using Pair = std::conditional_t<std::is_same_v<T, __half>, __half2, __nv_bfloat162>;

template <typename T>
__device__ Pair<T> pair_of(std::uint32_t word) {
  Pair<T> pair;
  memcpy(static_cast<void*>(&pair), &word, sizeof word);
  return pair;
}

/// All ones in each half of the word that is over zero.
template <typename T>
__device__ std::uint32_t positive_mask(std::uint32_t word) {
  return __hgt2_mask(pair_of<T>(word), pair_of<T>(0));
}

template <typename T>
__device__ std::uint32_t infinity_to_nan(std::uint32_t word) {
  const Pair<T> pair = __hfma2(pair_of<T>(word), pair_of<T>(0), pair_of<T>(word));
  memcpy(&word, static_cast<const void*>(&pair), sizeof word);
  return word;
}

}  // namespace perceptile::tile
