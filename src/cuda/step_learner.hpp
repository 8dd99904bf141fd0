#pragma once

#include <vector>

#include "cuda/learner.hpp"

namespace perceptile::cuda {

/// The `step` engine: fp32, one kernel for each operation, every one launched through the kernel ABI.
class StepLearner final : public Learner {
 public:
  explicit StepLearner(Training& training) : training_(training) {}

  [[nodiscard]] Engine engine() const override { return Engine::step; }
  [[nodiscard]] perceptile_type input_type() const override { return PERCEPTILE_FP32; }
  int train(const Samples& samples, std::span<const float> rates) override;

  void score(const float* parameters, const Samples& samples);

 private:
  struct Layer {
    Matrix<float> z, output, gradient, delta;
  };

  /// On-line steps are too short to launch one by one. A graph of many reads its samples from here.
  struct Replay {
    static constexpr int steps = 64;

    Matrix<float> inputs, scores;
    Buffer<std::int32_t> labels;
    Graph graph;
    float rate = 0;
  };

  void reserve(int forward_rows, int backward_rows);
  void forward(const float* parameters, Global<const float> inputs, Global<float> scores) const;
  void step(Global<const float> inputs, const std::int32_t* labels, Global<float> scores, float rate,
            std::int64_t number) const;
  void replay(const Samples& samples, int first, float rate);

  Training& training_;
  std::vector<Layer> layers_;
  int forward_rows_ = 0;
  int backward_rows_ = 0;
  Buffer<float> losses_;
  Buffer<float> gradient_;  ///< not needed by plain SGD, whose update the layers' own kernels make
  Replay replay_;
};

}  // namespace perceptile::cuda
