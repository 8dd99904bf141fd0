// Mini-batches under any optimiser. The share that forms a tile of the gradient applies it at once, from its
// cache.

#include "engine/cpu/host_learner.hpp"
#include "reference/optimizer.hpp"

namespace perceptile::cpu {
namespace {

using Constants = reference::StepConstants<float>;

class BatchLearner final : public HostLearner {
 public:
  using HostLearner::HostLearner;

  Trained train(const Batch& batch, const StepRates& steps) override {
    if (!moments_.empty() && gradient_.empty()) gradient_ = zero_layers(net_);
    Pass& pass = pass_for(batch.rows);
    pass.bind(batch);
    const SerialBlas serial;
    team_.run([&](const Worker& worker) {
      steps.for_each_step(batch.rows, [&](Step step) {
        const Interval rows{step.first, step.first + step.rows};
        pass.forward(worker, weights_, rows);
        pass.loss(worker, rows);
        pass.backward(worker, weights_, rows);
        const Constants constants =
            reference::step_constants<float>(recipe_.optimizer, step.rate, step.number);
        worker.for_shares([&](int share) {
          for (int layer = 0; layer < net_.layers(); ++layer) update(pass, rows, constants, layer, share);
        });
        worker.sync();
      });
    });
    pass.write_scores({0, batch.rows});
    return {.rows = batch.rows};
  }

 private:
  void update(const Pass& pass, Interval rows, Constants constants, int layer, int share) const {
    const Tile tile = tile_of(weights_[layer].rows, weights_[layer].columns, share, team_.shares());
    const View weights = tile.of(weights_[layer]);
    const float mean = 1 / static_cast<float>(rows.size());
    if (moments_.empty()) {
      pass.add_gradient(layer, rows, tile, -constants.rate * mean, constants.keep, weights);
      return;
    }

    const View gradient = tile.of(gradient_[layer]);
    pass.add_gradient(layer, rows, tile, mean, 0, gradient);
    const View first = tile.of(moments_.front()[layer]);
    const View second = tile.of(moments_.back()[layer]);
    const auto for_each_parameter = [&](auto step) {
      vectorised(team_.instructions(), [=](auto /*lanes*/) {
        for (Index row = 0; row < weights.rows; ++row) {
#pragma omp simd
          for (Index i = 0; i < weights.columns; ++i) step(row * weights.pitch + i);
        }
      });
    };
    if (recipe_.optimizer.kind == Optimizer::Kind::adamw) {
      for_each_parameter([=](Index i) {
        reference::adamw_step(constants, gradient.data[i], weights.data[i], first.data[i], second.data[i]);
      });
    } else {
      for_each_parameter([=](Index i) {
        reference::momentum_step(constants, gradient.data[i], weights.data[i], first.data[i]);
      });
    }
  }

  Layers gradient_;  ///< plain SGD needs none
};

}  // namespace

std::unique_ptr<Learner> make_batch_learner(const EngineSetup& setup, Team& team) {
  return std::make_unique<BatchLearner>(setup, team);
}

}  // namespace perceptile::cpu
