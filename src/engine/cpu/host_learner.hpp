// What the CPU's fused engines have in common: their layout of the weights, and inference and a step's parts
// with it.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "engine/cpu/infer.hpp"
#include "engine/cpu/pass.hpp"
#include "engine/cpu/split_gradient.hpp"
#include "engine/registry.hpp"

namespace perceptile::cpu {

/// How many samples to work on at a time: enough to hide the cost of starting a team, but no more than a few
/// megabytes.
inline Index chunk_rows(const Network& net) {
  return std::clamp<Index>((Index{1} << 22) / std::ranges::max(net.widths), 1, 1024);
}

/// Between `Layers` and the flat order that `Network` describes.
void to_layers(const Network& net, const float* flat, const Layers& layers);
void to_flat(const Network& net, const Layers& layers, float* flat);
Layers zero_layers(const Network& net);

class HostLearner : public Learner, private Backprop {
 public:
  HostLearner(const EngineSetup& setup, Team& team)
      : net_(setup.network), recipe_(setup.recipe), team_(team), split_gradient_(net_, team) {}

  [[nodiscard]] Input input() const override {
    return {PERCEPTILE_FP32, round_up<Index>(chunk_rows(net_), recipe_.batch)};
  }
  void load(FlatWeights flat) override;
  void store(FlatWeights flat) override;
  [[nodiscard]] bool can_score(Accuracy /*accuracy*/) const override { return true; }
  void score(const Batch& batch) override {
    predict(batch.input_view(Memory::host), batch.scores_like(batch.scores, Memory::host));
  }
  void predict(ConstMatrixView x, MatrixView y) override {
    infer(dense_layers_, net_.activation, x, y, team_.inference_threads(), team_.instructions());
  }
  [[nodiscard]] Backprop* backprop() override { return this; }

 protected:
  /// A pass with room for at least this many rows.
  Pass& pass_for(Index rows);
  /// Takes the optimiser's step along `scale` times the rows' gradient. The share that forms a tile of the
  /// gradient applies it at once, from its cache. `reserve_gradient` must have been called for as many rows.
  void apply_gradient(const Worker& worker, Interval rows, const reference::StepConstants<float>& constants,
                      float scale) const;
  void reserve_gradient(Index rows);

  const Network& net_;
  const Recipe& recipe_;
  Team& team_;
  Layers weights_;
  std::vector<Layers> moments_;

 private:
  Deltas deltas(Index rows) override;
  void forward(const Batch& batch) override;
  void backward(const Batch& batch) override;
  void input_gradient(const Batch& batch, MatrixView dx) override;
  void gradient(const Batch& batch, float factor, float* flat) override;
  void update(const Batch& batch, const reference::StepState* step) override;

  void apply_tile(Interval rows, const reference::StepConstants<float>& step, float scale, int layer,
                  int share) const;
  void apply_strip(const reference::StepConstants<float>& step, int layer, Tile strip, View gradient) const;
  void run(const Team::Job& job);

  std::vector<DenseLayer> dense_layers_;
  SplitGradient split_gradient_;
  Matrix gradients_;  ///< a row for each share, which holds a strip of a gradient; plain SGD needs none
  std::optional<Pass> pass_;  ///< sized by use, since the recipe's batch may be far larger than the data
};

/// `step` for an on-line recipe without weight decay.
std::unique_ptr<Learner> make_online_learner(const EngineSetup& setup, Team& team);
/// `step` for every other.
std::unique_ptr<Learner> make_batch_learner(const EngineSetup& setup, Team& team);
std::unique_ptr<Learner> make_sweep_learner(const EngineSetup& setup, Team& team);

}  // namespace perceptile::cpu
