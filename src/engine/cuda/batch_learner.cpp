// The `batch` engine. A step of a net of n layers is 2n + 1 launches: its products, the loss, and all updates
// in one.
#include <algorithm>

#include "engine/cuda/platform.hpp"
#include "engine/cuda/tensor_net.hpp"

namespace perceptile::cuda {
namespace {

template <typename T>
class BatchLearner final : public Learner {
 public:
  explicit BatchLearner(const Context& context) : context_(context), net_(context) {}

  [[nodiscard]] Input input() const override { return context_.input(type_of<T>); }
  void load(FlatWeights flat) override { net_.load(flat); }
  void store(FlatWeights flat) override { net_.store(flat); }

  Trained train(const Batch& batch, const StepRates& steps) override {
    const int last = net_.layers() - 1;
    net_.reserve(static_cast<int>(std::min(steps.rows_per_step, batch.rows)));
    steps.for_each_step(batch.rows, [&](Step step) {
      const Batch rows = batch.slice(step.first, step.rows);
      net_.bind(inputs_of<T>(rows), scores_of(rows));
      forward_pass();
      elementwise::loss_gradient<T>(context_.loss(), scores_of(rows), rows.targets, delta_scale,
                                    net_.delta(last), context_.stream);
      for (int layer = last; layer > 0; --layer) net_.launch(net_.backward(layer));
      net_.launch(
          net_.updates({1 / (delta_scale * static_cast<float>(step.rows))},
                       reference::step_constants<float>(context_.recipe.optimizer, step.rate, step.number)));
    });
    return {.rows = batch.rows};
  }

  [[nodiscard]] bool can_score(Accuracy accuracy) const override { return accuracy == Accuracy::fast; }
  void score(const Batch& batch) override {
    net_.score(batch, [&] { forward_pass(); });
  }

 private:
  void forward_pass() const {
    for (int layer = 0; layer < net_.layers(); ++layer) net_.launch(net_.forward(layer));
  }

  const Context& context_;
  TensorNet<T> net_;
};

}  // namespace

std::unique_ptr<Learner> make_batch(const EngineSetup& setup, Platform& platform) {
  if (setup.recipe.precision == Precision::fp16)
    return std::make_unique<BatchLearner<__half>>(Context::of(platform));
  return std::make_unique<BatchLearner<__nv_bfloat16>>(Context::of(platform));
}

}  // namespace perceptile::cuda
