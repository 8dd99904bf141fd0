#pragma once

#include <vector>

#include "engine/abi/step.hpp"
#include "engine/cuda/learner.hpp"

namespace perceptile::cuda {

/// The `step` engine: one kernel for each operation, built in or from outside, every one launched through the
/// kernel ABI.
class StepLearner final : public Learner {
 public:
  explicit StepLearner(Training& training, std::vector<Kernel> kernels = {});

  [[nodiscard]] Engine engine() const override { return Engine::step; }
  [[nodiscard]] perceptile_type input_type() const override { return PERCEPTILE_FP32; }
  int train(const Samples& samples, std::span<const float> rates) override;

  void score(const float* parameters, const Samples& samples);

  [[nodiscard]] abi::Launcher& launcher() { return step_.launcher(); }
  /// Tells it an epoch's length, since an outside kernel may serve nothing but the last, short batch.
  void expect(std::int64_t samples) { step_.prepare(masters(), samples); }

 private:
  /// On-line steps are too short to launch one by one. A graph of many reads its samples from here.
  struct Replay {
    static constexpr int steps = 64;

    Matrix<float> inputs, scores;
    Buffer<std::int32_t> labels;
    Graph graph;
    abi::Launcher::Launches launches;
    float rate = 0;
    std::int64_t moves = 0;
  };

  [[nodiscard]] abi::Masters masters() const {
    return {training_.parameters.data(), training_.moments.data()};
  }
  void replay(const Samples& samples, int first, float rate);

  Training& training_;
  abi::Step step_;
  Replay replay_;  ///< last, so that the graph goes before the kernels that it holds are unloaded
};

}  // namespace perceptile::cuda
