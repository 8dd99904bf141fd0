// Counter-based randomness. A draw is a pure function of (seed, purpose, epoch, sample, index), so the CPU
// and the GPU draw the same numbers in any order, and a resumed run needs no generator state.
#pragma once

#include <cstdint>

#include "reference/portable.hpp"

#ifdef __CUDACC__
#include <curand_philox4x32_x.h>
#endif

namespace perceptile::reference {

enum class Purpose : std::uint8_t { initial_weights, order, warp, elastic_noise, pixel_noise };

struct RandomWords {
  std::uint32_t x, y, z, w;
};

/// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011): cuRAND's on the GPU, and the same function on the
/// host.
PERCEPTILE_PORTABLE RandomWords philox(RandomWords counter, std::uint64_t key) {
  auto low = static_cast<std::uint32_t>(key);
  auto high = static_cast<std::uint32_t>(key >> 32U);
#ifdef __CUDA_ARCH__
  const uint4 words = curand_Philox4x32_10({counter.x, counter.y, counter.z, counter.w}, {low, high});
  return {words.x, words.y, words.z, words.w};
#else
  for (int round = 0; round < 10; ++round) {
    const std::uint64_t first = std::uint64_t{0xD2511F53} * counter.x;
    const std::uint64_t second = std::uint64_t{0xCD9E8D57} * counter.z;
    counter = {
        static_cast<std::uint32_t>(second >> 32U) ^ counter.y ^ low, static_cast<std::uint32_t>(second),
        static_cast<std::uint32_t>(first >> 32U) ^ counter.w ^ high, static_cast<std::uint32_t>(first)};
    low += 0x9E3779B9;
    high += 0xBB67AE85;
  }
  return counter;
#endif
}

PERCEPTILE_PORTABLE RandomWords draw(std::uint64_t seed, Purpose purpose, std::uint32_t epoch,
                                     std::uint32_t sample, std::uint32_t index) {
  return philox({index, sample, epoch, static_cast<std::uint32_t>(purpose)}, seed);
}

/// Uniform in [0, 1). Exact in fp32, and so the same on every device.
PERCEPTILE_PORTABLE float unit_uniform(std::uint32_t word) {
  return static_cast<float>(word >> 8U) * 0x1p-24F;
}

/// Uniform in [-1, 1), and as exact.
PERCEPTILE_PORTABLE float signed_uniform(std::uint32_t word) { return 2 * unit_uniform(word) - 1; }

/// The sample at `position` in an epoch's order. A Feistel network permutes the smallest even number of bits
/// that covers `count`, and is applied again while it lands outside. Nothing is stored, and any position can
/// be asked for.
PERCEPTILE_PORTABLE std::uint32_t shuffled(std::uint64_t seed, std::uint32_t epoch, std::uint32_t count,
                                           std::uint32_t position) {
  std::uint32_t half_bits = 2;
  while ((std::uint64_t{1} << (2 * half_bits)) < count) ++half_bits;
  const std::uint32_t mask = (1U << half_bits) - 1;
  for (;;) {
    std::uint32_t left = position >> half_bits;
    std::uint32_t right = position & mask;
    for (std::uint32_t round = 0; round < 6; ++round) {
      const std::uint32_t mixed = left ^ (draw(seed, Purpose::order, epoch, right, round).x & mask);
      left = right;
      right = mixed;
    }
    position = left << half_bits | right;
    if (position < count) return position;
  }
}

/// The order in which one epoch visits `count` samples.
struct SampleOrder {
  std::uint64_t seed = 0;
  std::uint32_t epoch = 0;
  std::uint32_t count = 0;
  bool shuffle = false;

  PERCEPTILE_PORTABLE std::uint32_t operator[](std::int64_t position) const {
    const auto place = static_cast<std::uint32_t>(position);
    return shuffle ? shuffled(seed, epoch, count, place) : place;
  }
};

}  // namespace perceptile::reference
