#pragma once

#include <algorithm>

#include "engine/cuda/tensor_net.hpp"

namespace perceptile::cuda {

/// The `batch` engine. A step of a net of n layers is 2n + 1 launches: its products, the loss, and all
/// updates in one.
template <typename T>
class BatchLearner final : public Learner, Scorer {
 public:
  explicit BatchLearner(Training& training) : training_(training), net_(training) {}

  [[nodiscard]] Engine engine() const override { return Engine::batch; }
  [[nodiscard]] perceptile_type input_type() const override { return type_of<T>; }
  [[nodiscard]] Scorer* scorer() override { return this; }

  int train(const Samples& samples, std::span<const float> rates) override {
    const int batch = std::min(training_.recipe.batch, samples.count());
    const int last = net_.layers() - 1;
    net_.begin(batch);
    for (int first = 0; first < samples.count(); first += batch) {
      const int rows = std::min(batch, samples.count() - first);
      const Global<float> scores = samples.scores.slice(first, rows);
      const float rate = rates[rates.size() == 1 ? 0 : first / batch];
      net_.bind(samples.inputs<T>().slice(first, rows), scores);
      forward_pass();
      elementwise::loss_gradient<T>(training_.loss(), scores, samples.labels + first, delta_scale,
                                    net_.delta(last), training_.stream);
      for (int layer = last; layer > 0; --layer) net_.launch(net_.backward(layer));
      net_.launch(net_.updates(
          {1 / (delta_scale * static_cast<float>(rows))},
          reference::step_constants<float>(training_.recipe.optimizer, rate, ++training_.steps)));
    }
    net_.end();
    return samples.count();
  }

 private:
  void forward_pass() const {
    for (int layer = 0; layer < net_.layers(); ++layer) net_.launch(net_.forward(layer));
  }

  void score(const Samples& samples) override {
    net_.score(samples, [&] { forward_pass(); });
  }

  Training& training_;
  TensorNet<T> net_;
};

}  // namespace perceptile::cuda
