// What the CPU's fused engines have in common: their layout of the weights, and scoring with it.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "engine/cpu/pass.hpp"
#include "engine/registry.hpp"

namespace perceptile::cpu {

/// How many samples to work on at a time: enough to hide the cost of starting a team, but no more than a few
/// megabytes.
inline Index chunk_rows(const Network& net) {
  return std::clamp<Index>((Index{1} << 22) / std::ranges::max(net.widths), 1, 1024);
}

/// Between `Layers` and the flat order that `Network` describes.
Layers to_layers(const Network& net, const float* flat);
void to_flat(const Network& net, const Layers& layers, float* flat);
Layers zero_layers(const Network& net);

class HostLearner : public Learner {
 public:
  HostLearner(const EngineSetup& setup, Team& team)
      : net_(setup.network), recipe_(setup.recipe), team_(team) {}

  [[nodiscard]] Input input() const override {
    return {PERCEPTILE_FP32, round_up<Index>(chunk_rows(net_), recipe_.batch)};
  }
  void load(FlatWeights flat) override;
  void store(FlatWeights flat) override;
  [[nodiscard]] bool can_score(Accuracy /*accuracy*/) const override { return true; }
  void score(const Batch& batch) override;

 protected:
  /// A pass with room for at least this many rows.
  Pass& pass_for(Index rows);

  const Network& net_;
  const Recipe& recipe_;
  Team& team_;
  Layers weights_;
  std::vector<Layers> moments_;

 private:
  std::optional<Pass> pass_;  ///< sized by use, since the recipe's batch may be far larger than the data
};

/// `step` for an on-line recipe without weight decay.
std::unique_ptr<Learner> make_online_learner(const EngineSetup& setup, Team& team);
/// `step` for every other.
std::unique_ptr<Learner> make_batch_learner(const EngineSetup& setup, Team& team);
std::unique_ptr<Learner> make_sweep_learner(const EngineSetup& setup, Team& team);

}  // namespace perceptile::cpu
