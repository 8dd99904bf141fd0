// The `sweep` engine: blocks of samples, with lengths and verdicts from the policy that the GPU follows too.

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "cpu/learner.hpp"
#include "cpu/sweep_block.hpp"
#include "online/sweep_control.hpp"

namespace perceptile::cpu {
namespace {

using online::BlockWalk;
using online::Verdict;

/// The block length is reconsidered after this many blocks.
constexpr int blocks_per_walk = 8;

/// In multiply-adds. Packing a weight for a product, or writing it back, takes about as long as 20 of them.
online::BlockCosts block_costs(const Network& net) {
  const auto all = static_cast<double>(net.parameter_count());
  const auto first = static_cast<double>(net.weight_offset(1));
  double edges = 0;
  for (int layer = 0; layer < net.layers(); ++layer) edges += net.inputs(layer) + net.outputs(layer);
  return {.sweep = 40 * (all - first),
          .sweep_per_row = 2 * (all - first),
          .sweep_per_pair = edges,
          .commit = 20 * (all + first),
          .commit_per_row = all + first};
}

/// The engine's state is the block length.
int saved_length(const std::vector<std::int64_t>& state) {
  const bool understood = state.size() == 1 && std::ranges::count(online::block_lengths, state[0]) == 1;
  return understood ? static_cast<int>(state[0]) : online::first_block_length;
}

class SweepLearner final : public Learner {
 public:
  SweepLearner(Network net, Recipe recipe, Team& team)
      : net_(std::move(net)), recipe_(std::move(recipe)), team_(team) {}

  PassTotals train(Learned& learned, const Samples& samples, std::span<const float> rates) override {
    const SerialBlas serial;
    PassTotals totals{.engine = Engine::sweep};
    team_.stay_together([&] {
      while (totals.swept_samples < samples.count) {
        const int length = saved_length(learned.engine);
        const Index count = std::min(samples.count - totals.swept_samples, Index{blocks_per_walk} * length);
        BlockWalk walk = BlockWalk::over(static_cast<int>(count), length);
        if (!finish(walk, learned, samples, rates[0], totals)) {
          totals.loss = std::numeric_limits<double>::quiet_NaN();  // as from any other engine
          break;
        }
        // Less than a block says nothing about how a whole one converges.
        learned.engine = {count < length ? length : online::next_length(walk, block_costs(net_))};
      }
    });
    return totals;
  }

 private:
  /// False if training has diverged.
  bool finish(BlockWalk& walk, Learned& learned, const Samples& samples, float rate, PassTotals& totals) {
    if (!block_ || block_->capacity() < walk.rows)
      block_.emplace(net_, recipe_.label_smoothing, walk.rows, team_);
    SweepBlock& block = *block_;
    while (!walk.done()) {
      block.fetch(samples, totals.swept_samples + walk.first, walk.rows);
      const Verdict verdict = block.converge(walk, learned.weights, rate, recipe_.sweep_tolerance);
      if (verdict == Verdict::diverged) return false;
      if (verdict == Verdict::commit) block.commit(learned.weights, totals);
    }
    learned.steps += walk.count;
    totals.swept_samples += walk.count;
    totals.blocks += walk.blocks;
    totals.sweeps += walk.sweeps;
    return true;
  }

  Network net_;
  Recipe recipe_;
  Team& team_;
  std::optional<SweepBlock> block_;  ///< grows with the block length
};

}  // namespace

std::unique_ptr<Learner> make_sweep_learner(const Network& net, const Recipe& recipe, Team& team) {
  return std::make_unique<SweepLearner>(net, recipe, team);
}

}  // namespace perceptile::cpu
