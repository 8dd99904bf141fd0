// Mini-batches under any optimiser, with one parallel region for many steps.

#include "engine/cpu/host_learner.hpp"
#include "reference/optimizer.hpp"

namespace perceptile::cpu {
namespace {

class BatchLearner final : public HostLearner {
 public:
  using HostLearner::HostLearner;

  Trained train(const Batch& batch, const StepRates& steps) override {
    reserve_gradient(std::min(batch.rows, steps.rows_per_step));
    Pass& pass = pass_for(batch.rows);
    pass.bind(batch);
    const SerialBlas serial;
    team_.run([&](const Worker& worker) {
      steps.for_each_step(batch.rows, [&](Step step) {
        const Interval rows{step.first, step.first + step.rows};
        pass.forward(worker, weights_, rows);
        pass.loss(worker, rows);
        pass.backward(worker, weights_, rows);
        apply_gradient(worker, rows,
                       reference::step_constants<float>(recipe_.optimizer, step.rate, step.number),
                       1 / static_cast<float>(step.rows));
      });
      pass.write_scores(worker, {0, batch.rows});
    });
    return {.rows = batch.rows};
  }
};

}  // namespace

std::unique_ptr<Learner> make_batch_learner(const EngineSetup& setup, Team& team) {
  return std::make_unique<BatchLearner>(setup, team);
}

}  // namespace perceptile::cpu
