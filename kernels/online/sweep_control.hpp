// The decisions of the `sweep` engine: when a block is committed, and how long the next ones are. They depend
// on sums and counts alone, never on a clock, so runs repeat bit for bit. The CPU and the GPU share them.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "reference/portable.hpp"

namespace perceptile::online {

enum class Verdict : std::uint8_t {
  again,     ///< sweep once more
  commit,    ///< converged: finish this sweep's backward pass and update the weights
  shorten,   ///< start over from the unchanged weights, with the rows that the walk now gives
  diverged,  ///< not even one sample has a finite result
};

/// Walks over `count` samples in blocks of at most `length`.
struct BlockWalk {
  /// Past this, two blocks of half the length are the cheaper way on.
  static constexpr int most_sweeps = 32;

  /// What is left unconverged pulls all rows the same way, while their true gradients mostly cancel. So a
  /// block longer
  /// than this gets a tolerance that is tighter in proportion.
  static constexpr int plain_tolerance_rows = 512;

  int count = 0;
  int length = 0;
  int first = 0;  ///< the block is samples [first, first + rows)
  int rows = 0;
  int block_sweeps = 0;  ///< with none so far, there are no deltas for the forward `low` term
  int blocks = 0;
  int sweeps = 0;  ///< wasted ones too

  static BlockWalk over(int count, int length) {
    return {.count = count, .length = length, .rows = std::min(count, length)};
  }

  [[nodiscard]] PERCEPTILE_PORTABLE bool done() const { return first == count; }

  /// Judges a sweep by two sums of squares over the block's output deltas: of their change since the last
  /// sweep (ignored in a block's first), and of themselves. Moves on to the next block unless told `again`.
  PERCEPTILE_PORTABLE Verdict judge(float moved, float size, float tolerance) {
    ++sweeps;
    const bool compared = ++block_sweeps > 1;
    const bool finite = std::isfinite(size) && (!compared || std::isfinite(moved));
    if (rows > plain_tolerance_rows) tolerance *= float{plain_tolerance_rows} / static_cast<float>(rows);
    if (finite && compared && moved <= tolerance * tolerance * size) {
      ++blocks;
      first += rows;
      rows = std::min(std::min(2 * rows, length), count - first);
      block_sweeps = 0;
      return Verdict::commit;
    }
    if (finite && block_sweeps < most_sweeps) return Verdict::again;
    if (rows == 1) return Verdict::diverged;
    rows /= 2;
    block_sweeps = 0;
    return Verdict::shorten;
  }
};

constexpr std::array block_lengths{16, 32, 64, 128, 256, 384, 512, 768, 1024, 1536, 2048};
constexpr int first_block_length = 64;

/// A model of what a block costs on some device, in any one unit of time.
struct BlockCosts {
  double sweep;           ///< a sweep, however short
  double sweep_per_row;   ///< the products with the weights
  double sweep_per_pair;  ///< the `low` terms, times the length squared
  double commit;
  double commit_per_row;

  [[nodiscard]] double per_sample(int length, double sweeps) const {
    const double one_sweep = sweep + length * (sweep_per_row + length * sweep_per_pair);
    return (sweeps * one_sweep + commit) / length + commit_per_row;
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
    const bool converges = length < walk.length || 2 + extra_per_row * length < BlockWalk::most_sweeps / 2.0;
    if (near && converges && cost(length) < cost(best)) best = length;
  }
  const bool struggles = sweeps_per_length(walk) > BlockWalk::most_sweeps * 0.75;
  const auto* half = std::ranges::lower_bound(block_lengths, walk.length / 2);
  return struggles ? *half : best;
}

}  // namespace perceptile::online
