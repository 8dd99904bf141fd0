// The `sweep` engine: blocks of samples, with lengths and verdicts from the policy that the GPU follows too.

#include <algorithm>
#include <optional>

#include "engine/cpu/host_learner.hpp"
#include "engine/cpu/sweep_block.hpp"
#include "engine/sweep_driver.hpp"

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

class SweepLearner final : public SweepDriver<HostLearner> {
 public:
  SweepLearner(const EngineSetup& setup, Team& team)
      : SweepDriver(block_costs(setup.network), setup.fallback_cost, setup, team) {}

  /// A block ends where a batch does, so it asks for long ones.
  [[nodiscard]] Input input() const override {
    constexpr Index max_floats = Index{32} << 20;
    const Index chunk = chunk_rows(net_);
    const Index chunks = max_floats / (chunk * (Index{net_.inputs()} + net_.classes()));
    return {PERCEPTILE_FP32, chunk * std::clamp<Index>(chunks, 1, 128)};
  }

  Trained train(const Batch& batch, const StepRates& steps) override {
    const SerialBlas serial;
    Trained trained;
    team_.stay_together([&] { trained = SweepDriver::train(batch, steps); });
    return trained;
  }

 private:
  [[nodiscard]] int rows_in_walk(const online::SweepMemory& memory, int left) const override {
    return std::min(left, blocks_per_walk * memory.length);
  }

  bool walk(BlockWalk& blocks, const Batch& batch, float rate) override {
    if (!block_ || block_->capacity() < blocks.rows) block_.emplace(net_, recipe_, blocks.rows, team_);
    SweepBlock& block = *block_;
    while (!blocks.done()) {
      block.bind(batch.slice(blocks.first, blocks.rows));
      const Verdict verdict = block.converge(blocks, weights_, rate);
      if (verdict == Verdict::diverged) return false;
      if (verdict == Verdict::commit) block.commit(weights_);
    }
    return true;
  }

  std::optional<SweepBlock> block_;  ///< grows with the block length
};

}  // namespace

std::unique_ptr<Learner> make_sweep_learner(const EngineSetup& setup, Team& team) {
  return std::make_unique<SweepLearner>(setup, team);
}

}  // namespace perceptile::cpu
