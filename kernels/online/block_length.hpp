// What the `sweep` engine carries from one walk to the next, and how it chooses the next one's block length.
// The CPU and the GPU share it.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "online/sweep_control.hpp"

namespace perceptile::online {

constexpr std::array block_lengths{16, 32, 64, 128, 256, 384, 512, 768, 1024, 1536, 2048};
constexpr int first_block_length = 64;

/// A model of what a block costs on some device, in any one unit of time.
struct BlockCosts {
  double sweep;           ///< a sweep, however short
  double sweep_per_row;   ///< the products with the weights
  double sweep_per_pair;  ///< the Gram matrices and the `low` terms, times the length squared
  double commit;
  double commit_per_row;

  [[nodiscard]] double per_sample(int length, double sweeps) const {
    // A block's first sweep has Gram matrices but no `low` terms, and its last the reverse.
    return (sweeps * sweep + commit) / length + sweeps * sweep_per_row +
           (sweeps - 1) * length * sweep_per_pair + commit_per_row;
  }
};

/// Sweeps per `length` samples, over a finished walk.
inline double sweeps_per_length(const BlockWalk& walk) {
  return static_cast<double>(walk.sweeps) / ceil_div(walk.count, walk.length);
}

/// The length for the next walk: the cheapest within a factor of two of this one's. A block needs two sweeps
/// at the least, and the sweeps beyond those grow about in proportion to its length.
inline int next_length(const BlockWalk& walk, const BlockCosts& costs) {
  const double extra_per_row = std::max(sweeps_per_length(walk) - 2, 0.0) / walk.length;
  const auto cost = [&](int length) { return costs.per_sample(length, 2 + extra_per_row * length); };
  int best = walk.length;
  for (const int length : block_lengths) {
    const bool near = length <= 2 * walk.length && walk.length <= 2 * length;
    const bool converges = length < walk.length || 2 + extra_per_row * length < BlockWalk::max_sweeps / 2.0;
    if (near && converges && cost(length) < cost(best)) best = length;
  }
  const bool struggles = sweeps_per_length(walk) > BlockWalk::max_sweeps * 0.75;
  const auto* half = std::ranges::lower_bound(block_lengths, walk.length / 2);
  return struggles ? *half : best;
}

/// What a resumed run needs, beside the parameters.
struct SweepMemory {
  int length = first_block_length;
  bool ahead = false;  ///< of the GPU's other engine, in the last walk
  Gains gains{};
  float stiffness = 0;

  /// As `BackendState::engine`, with each float as its bits.
  [[nodiscard]] std::vector<std::int64_t> saved() const {
    return {length, ahead ? 1 : 0, std::bit_cast<std::int32_t>(gains.output),
            std::bit_cast<std::int32_t>(gains.hidden), std::bit_cast<std::int32_t>(stiffness)};
  }

  /// What is missing or out of range starts afresh.
  static SweepMemory restored(std::span<const std::int64_t> saved) {
    SweepMemory memory;
    if (saved.empty() || std::ranges::count(block_lengths, saved[0]) == 0) return memory;
    memory.length = static_cast<int>(saved[0]);
    memory.ahead = saved.size() > 1 && saved[1] != 0;
    const auto read = [&](std::size_t index, float& field, float low, float high) {
      if (index >= saved.size()) return;
      const auto value = std::bit_cast<float>(static_cast<std::int32_t>(saved[index]));
      if (value >= low && value <= high) field = value;
    };
    read(2, memory.gains.output, min_gains.output, max_gains.output);
    read(3, memory.gains.hidden, min_gains.hidden, max_gains.hidden);
    read(4, memory.stiffness, 0, 1);
    return memory;
  }

  [[nodiscard]] BlockWalk walk_over(int count) const {
    return BlockWalk::over(count, length, gains, stiffness);
  }

  void learn_from(const BlockWalk& walk, const BlockCosts& costs) {
    gains = walk.gains;
    stiffness = walk.stiffness;
    if (walk.count >= walk.length) {
      length = next_length(walk, costs);
      return;
    }
    // Less than a block cannot show that a whole one converges, but it can show that even it is too long.
    BlockWalk whole = walk;
    whole.length = walk.count;
    if (const int next = next_length(whole, costs); next < walk.count) length = next;
  }
};

}  // namespace perceptile::online
