#pragma once

#include <algorithm>

#include "engine/cuda/learner.hpp"
#include "online/resident.hpp"

namespace perceptile::cuda {

/// The `resident` engine. All of it is in kernels/online/resident.cu. A launch hands on nothing but the
/// fp32 parameters, so `launch_rows` changes no result.
class ResidentLearner final : public Learner {
 public:
  ResidentLearner(Training& training, const online::ResidentPlan& plan, int launch_rows)
      : training_(training),
        plan_(plan),
        launch_rows_(launch_rows),
        mailboxes_(std::size_t{2} * plan.mailbox_words, training.stream),
        overflow_(static_cast<std::size_t>(plan.overflow_bytes()) / sizeof(float), training.stream) {}

  [[nodiscard]] Engine engine() const override { return Engine::resident; }
  [[nodiscard]] perceptile_type input_type() const override { return PERCEPTILE_FP32; }

  int train(const Samples& samples, std::span<const float> rates) override {
    ++training_.version;
    for (int first = 0; first < samples.count(); first += launch_rows_) {
      const int rows = std::min(launch_rows_, samples.count() - first);
      online::train_resident(training_.card, plan_,
                             {.activation = training_.network.activation,
                              .loss = training_.loss(),
                              .rate = rates[0],
                              .parameters = training_.parameters.data(),
                              .inputs = samples.inputs<float>().slice(first, rows),
                              .labels = samples.labels + first,
                              .scores = samples.scores.at(first, 0),
                              .mailboxes = mailboxes_.data(),
                              .overflow = overflow_.data()},
                             training_.stream);
    }
    training_.steps += samples.count();
    return samples.count();
  }

 private:
  Training& training_;
  online::ResidentPlan plan_;
  int launch_rows_;
  Buffer<std::uint32_t> mailboxes_;
  Buffer<float> overflow_;
};

}  // namespace perceptile::cuda
