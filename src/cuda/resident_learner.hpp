#pragma once

#include "cuda/learner.hpp"
#include "online/resident.hpp"

namespace perceptile::cuda {

/// The `resident` engine. All of it is in kernels/online/resident.cu.
class ResidentLearner final : public Learner {
 public:
  ResidentLearner(Training& training, const online::ResidentPlan& plan)
      : training_(training),
        plan_(plan),
        mailboxes_(std::size_t{2} * plan.mailbox_words, training.stream),
        overflow_(static_cast<std::size_t>(plan.overflow_bytes()) / sizeof(float), training.stream) {}

  [[nodiscard]] Engine engine() const override { return Engine::resident; }
  [[nodiscard]] perceptile_type input_type() const override { return PERCEPTILE_FP32; }

  int train(const Samples& samples, std::span<const float> rates) override {
    ++training_.version;
    online::train_resident(
        training_.card, plan_,
        {training_.network.activation, training_.loss(), rates[0], training_.parameters.data(),
         samples.inputs<float>(), samples.labels, samples.scores.data, mailboxes_.data(), overflow_.data()},
        training_.stream);
    training_.steps += samples.count();
    return samples.count();
  }

 private:
  Training& training_;
  online::ResidentPlan plan_;
  Buffer<std::uint32_t> mailboxes_;
  Buffer<float> overflow_;
};

}  // namespace perceptile::cuda
