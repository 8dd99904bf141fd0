// The `sweep` engine: blocks of samples, with lengths and verdicts from the policy that the GPU follows too.

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "engine/cpu/learner.hpp"
#include "engine/cpu/sweep_block.hpp"
#include "online/block_length.hpp"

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

class SweepLearner final : public Learner {
 public:
  SweepLearner(Network net, Recipe recipe, Team& team)
      : net_(std::move(net)), recipe_(std::move(recipe)), team_(team) {}

  PassTotals train(Learned& learned, const Samples& samples, std::span<const float> rates) override {
    const SerialBlas serial;
    PassTotals totals{.engine = Engine::sweep};
    team_.stay_together([&] {
      while (totals.swept_samples < samples.count) {
        online::SweepMemory memory = online::SweepMemory::restored(learned.engine);
        const Index count =
            std::min(samples.count - totals.swept_samples, Index{blocks_per_walk} * memory.length);
        BlockWalk walk = memory.walk_over(static_cast<int>(count));
        if (!finish(walk, learned, samples, rates[0], totals)) {
          totals.loss = std::numeric_limits<double>::quiet_NaN();  // as from any other engine
          break;
        }
        memory.learn_from(walk, block_costs(net_));
        learned.engine = memory.saved();
      }
    });
    return totals;
  }

 private:
  /// False if training has diverged.
  bool finish(BlockWalk& walk, Learned& learned, const Samples& samples, float rate, PassTotals& totals) {
    if (!block_ || block_->capacity() < walk.rows) block_.emplace(net_, recipe_, walk.rows, team_);
    SweepBlock& block = *block_;
    while (!walk.done()) {
      block.fetch(samples, totals.swept_samples + walk.first, walk.rows);
      const Verdict verdict = block.converge(walk, learned.weights, rate);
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
