// The decisions of the `sweep` engine within a walk: when a block is committed, and with which gains the next
// is solved. They depend on sums and counts alone, never on a clock, so runs repeat bit for bit. The CPU and
// the GPU share them.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "perceptile/recipe.hpp"
#include "reference/output_solve.hpp"

namespace perceptile::online {

using reference::Gains;

/// Weight decay, by which every step multiplies the weights with keep = 1 - rate * decay. The engines store
/// row t's deltas divided by keep^(t + 1). Then each of its products is the plain one times keep^t, and a
/// commit of B rows is the plain one times keep^B.
struct Decay {
  float log_keep = 0;  ///< keep itself would round to 1 at small rates

  static Decay of(double rate, double decay) { return {static_cast<float>(std::log1p(-rate * decay))}; }

  /// keep^steps
  [[nodiscard]] PERCEPTILE_PORTABLE float kept(int steps) const {
    return std::exp(static_cast<float>(steps) * log_keep);
  }
  /// 1 - keep^steps
  [[nodiscard]] PERCEPTILE_PORTABLE float lost(int steps) const {
    return -std::expm1(static_cast<float>(steps) * log_keep);
  }
};

constexpr int watched_units = 32;

/// What a sweep's verdict rests on: sums over the block's rows and classes.
struct SweepSums {
  float size = 0;      ///< the squares of the output deltas; infinite if anything has overflowed
  float moved = 0;     ///< of their change since the last sweep
  float residual = 0;  ///< of the change that they would have made without the solve, so no gain can hide it
  /// The same for the first `watched_units` outputs of the last hidden layer. In a young net they can be far
  /// from settled while the scores hardly show it.
  float hidden_size = 0, hidden_moved = 0;
  /// The normal equations of a fit of y to u and v. Only a block's second sweep has them:
  /// u and v are the solve's two terms in the first, and y is the change of the scores since.
  float uu = 0, uv = 0, vv = 0, uy = 0, vy = 0;
  /// The squares of the solve's shifts of the scores, and their products with what they did to the deltas.
  float shifted = 0, response = 0;
  /// Over the pairs of `sampled_rows`: the mean square of the shift that one row's delta gives the other's
  /// scores, at most. Only a block's second sweep has it.
  float coupling = 0;

  PERCEPTILE_PORTABLE void add_delta(float solved, float unsolved, float old, float shift) {
    shifted += shift * shift;
    response += shift * (solved - unsolved);
    size += solved * solved;
    moved += (solved - old) * (solved - old);
    residual += (unsolved - old) * (unsolved - old);
  }

  PERCEPTILE_PORTABLE void add_hidden_output(float now, float old) {
    hidden_size += now * now;
    hidden_moved += (now - old) * (now - old);
  }

  /// The largest of the changes, each as a share of what has changed.
  [[nodiscard]] PERCEPTILE_PORTABLE float movement() const {
    const auto share = [](float change, float whole) { return change == 0 ? 0 : std::sqrt(change / whole); };
    return std::fmax(share(std::fmax(moved, residual), size), share(hidden_moved, hidden_size));
  }

  PERCEPTILE_PORTABLE void add_observation(float u, float v, float y) {
    uu += u * u;
    uv += u * v;
    vv += v * v;
    uy += u * y;
    vy += v * y;
  }

  /// The Gram entries come with the rate, and the second with the norm of what the hidden term passes
  /// through.
  PERCEPTILE_PORTABLE void add_pair(Gains gains, float output_gram, float hidden_gram) {
    constexpr int pairs = reference::sampled_rows * (reference::sampled_rows - 1) / 2;
    const float shift = gains.output * output_gram + gains.hidden * hidden_gram;
    coupling += shift * shift / pairs;
  }

  /// The share of a row's change of delta that comes back as a change of a later row's. NaN if nothing shows
  /// it.
  [[nodiscard]] PERCEPTILE_PORTABLE float stiffness() const {
    return std::sqrt(coupling) * std::abs(response) / shifted;
  }

  /// How much the hidden layers move the scores, beside the output layer's own updates. NaN if nothing shows
  /// it.
  [[nodiscard]] PERCEPTILE_PORTABLE float hidden_share() const {
    if (hidden_moved / hidden_size > moved / size) return 1;  // the scores do not show all that they do
    return std::fmax(std::abs(uy - uu) / uu, std::abs(vy - uv) / (std::sqrt(uu) * std::sqrt(vv)));
  }

  PERCEPTILE_PORTABLE void add(const SweepSums& other) {
    size += other.size;
    moved += other.moved;
    residual += other.residual;
    hidden_size += other.hidden_size;
    hidden_moved += other.hidden_moved;
    uu += other.uu;
    uv += other.uv;
    vv += other.vv;
    uy += other.uy;
    vy += other.vy;
    shifted += other.shifted;
    response += other.response;
    coupling += other.coupling;
  }
};

constexpr Gains min_gains{1, 0};
constexpr Gains max_gains{4, 64};  ///< the hidden term also stands in for the layers below it

/// Moves the gains a quarter of the way to one block's least-squares fit, since blocks differ.
PERCEPTILE_PORTABLE Gains refitted(Gains gains, const SweepSums& sums) {
  // Solved for the step from the present gains, with a ridge, since u and v can be parallel or v zero.
  const float unit = 1 / sums.uu;
  const float uu = 1.01F;
  const float uv = unit * sums.uv;
  const float vv = 1.01F * unit * sums.vv + 1e-4F;
  const float ur = unit * (sums.uy - gains.output * sums.uu - gains.hidden * sums.uv);
  const float vr = unit * (sums.vy - gains.output * sums.uv - gains.hidden * sums.vv);
  const float free_step = (ur * vv - vr * uv) / (uu * vv - uv * uv);
  if (!std::isfinite(free_step)) return gains;
  const auto within = [](float value, float low, float high) {
    return std::fmin(std::fmax(value, low), high);
  };
  const float output = within(gains.output + free_step, min_gains.output, max_gains.output);
  const float hidden =
      within(gains.hidden + (vr - uv * (output - gains.output)) / vv, min_gains.hidden, max_gains.hidden);
  return {gains.output + (output - gains.output) / 4, gains.hidden + (hidden - gains.hidden) / 4};
}

struct StopRule {
  float tolerance = 0;
  /// False for a kinked activation, such as ReLU. A unit that crosses the kink changes its weights' update
  /// long before it moves an output.
  bool smooth = true;
  float epsilon = 0;  ///< of the type of the products' operands

  static StopRule of(const Network& net, const Recipe& recipe, float epsilon) {
    return {recipe.sweep_tolerance, !reference::info_of(net.activation).kinked, epsilon};
  }

  /// Of the block's weight change, as a share of it. `contraction` is the factor by which the next sweep
  /// would shrink this one's `movement`.
  [[nodiscard]] PERCEPTILE_PORTABLE float estimated_error(float movement, float contraction,
                                                          float hidden_share) const {
    // The weights are further off than the next sweep would move the deltas: about twice as far where the
    // output layer does nearly all the moving, and up to seven times where the hidden layers, which lag, do
    // much of it.
    const float margin = 3 + 4 * std::fmin(hidden_share, 1.0F);
    const float remaining = movement * std::fmin(contraction, 1.0F);
    if (smooth) return margin * remaining;
    // The share of units on the wrong side of the kink follows what remains, and each of them is wholly
    // wrong. No sweep can mend those that rounding puts there.
    return std::fmax(movement, std::sqrt(margin * std::fmax(remaining - 2 * epsilon, 0.0F)));
  }
};

enum class Verdict : std::uint8_t {
  again,     ///< sweep once more
  commit,    ///< converged: finish this sweep's backward pass and update the weights
  shorten,   ///< start over from the unchanged weights, with the rows that the walk now gives
  diverged,  ///< not even one sample has a finite result
};

/// Walks over `count` samples in blocks of at most `length`.
struct BlockWalk {
  /// Past this, two blocks of half the length are the cheaper way on.
  static constexpr int max_sweeps = 32;
  /// The solve takes a block's chunks one after another, which costs time, so it has no more than these
  /// unless it must.
  static constexpr int usual_chunks = 16;
  /// Within a chunk the sweep is a plain one, which diverges once its rows times their stiffness is much
  /// above 1.
  static constexpr float max_chunk_stiffness = 0.9F;

  int count = 0;
  int length = 0;
  int first = 0;  ///< the block is samples [first, first + rows)
  int rows = 0;
  int block_sweeps = 0;  ///< with none so far, there are no deltas for the `low` terms
  int blocks = 0;
  int sweeps = 0;          ///< wasted ones too
  float movement = 0;      ///< in the block's last sweep
  float contraction = 0;   ///< its ratio to the one before
  float hidden_share = 0;  ///< in its second
  /// A second sweep has no earlier movement to show its contraction. But both grow with the rate and the
  /// length, and this is their ratio in the blocks that took a third. It starts high, so that the walk's
  /// first block takes one unless it hardly moves.
  float contraction_per_movement = 16;
  float stiffness = 0;  ///< a running mean over the blocks before this one
  float next_stiffness = 0;
  Gains gains{};
  Gains next_gains{};  ///< for the next block

  static BlockWalk over(int count, int length, Gains gains = {}, float stiffness = 0) {
    return {.count = count,
            .length = length,
            .rows = std::min(count, length),
            .stiffness = stiffness,
            .next_stiffness = stiffness,
            .gains = gains,
            .next_gains = gains};
  }

  [[nodiscard]] PERCEPTILE_PORTABLE bool done() const { return first == count; }

  [[nodiscard]] PERCEPTILE_PORTABLE int chunk_rows() const {
    int chunk = 4;
    while (chunk * usual_chunks < rows) chunk *= 2;
    while (chunk > 2 && static_cast<float>(chunk) * stiffness > max_chunk_stiffness) chunk /= 2;
    return chunk;
  }

  /// Moves on to the next block unless the verdict is `again`. A first sweep has nothing to be compared with,
  /// so every block takes two or more.
  PERCEPTILE_PORTABLE Verdict test_convergence(const SweepSums& sums, StopRule rule) {
    ++sweeps;
    const bool compared = ++block_sweeps > 1;
    const bool finite = std::isfinite(sums.size) &&
                        (!compared || (std::isfinite(sums.moved) && std::isfinite(sums.residual)));
    if (finite && compared) {
      if (block_sweeps == 2) {
        next_gains = refitted(gains, sums);
        hidden_share = sums.hidden_share();
        const float seen = sums.stiffness();
        if (rows >= reference::sampled_rows && std::isfinite(seen))
          next_stiffness += (std::fmin(seen, 1.0F) - stiffness) / 4;
      }
      const float earlier = movement;
      movement = std::fmin(sums.movement(), 1.0F);  // so that the next cannot seem to contract from afar
      const float latest = block_sweeps == 2 ? contraction_per_movement * movement : movement / earlier;
      if (block_sweeps == 3) {
        const float share = blocks == 0 ? 1 : 0.5F;
        // One block that happens to end exactly must not vouch for any movement in the next.
        const float seen = std::fmax(std::fmin(latest / earlier, 16.0F), 1.0F);
        contraction_per_movement += share * (seen - contraction_per_movement);
      }
      // Movements do not fall evenly, so one small ratio may be luck.
      const float trusted = block_sweeps > 3 ? std::fmax(latest, contraction) : latest;
      contraction = latest;
      if (rule.estimated_error(movement, trusted, hidden_share) <= rule.tolerance) {
        ++blocks;
        first += rows;
        start_block(std::min(std::min(2 * rows, length), count - first));
        return Verdict::commit;
      }
    }
    if (finite && block_sweeps < max_sweeps) return Verdict::again;
    if (rows == 1) return Verdict::diverged;
    start_block(rows / 2);
    return Verdict::shorten;
  }

 private:
  PERCEPTILE_PORTABLE void start_block(int new_rows) {
    rows = new_rows;
    block_sweeps = 0;
    gains = next_gains;
    stiffness = next_stiffness;
  }
};

}  // namespace perceptile::online
