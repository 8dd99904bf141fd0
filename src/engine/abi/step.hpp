#pragma once

#include <memory>
#include <vector>

#include "engine/abi/launcher.hpp"
#include "perceptile/recipe.hpp"

namespace perceptile::abi {

/// A net's fp32 master values, flat as in `BackendState`.
struct Masters {
  float* parameters;
  float* moments;
};

struct Batch {
  std::int64_t rows;
  perceptile_input inputs;
  const std::int32_t* labels;
  perceptile_output scores;  ///< gets the last layer's values, from before the update
};

/// One training step as a sequence of ABI calls, on the CPU or on a GPU. Of the outside kernels, a layer's
/// own comes before a GEMM.
class Step {
 public:
  Step(std::unique_ptr<Machine> machine, Network net, Recipe recipe, std::vector<Kernel> kernels);

  [[nodiscard]] Launcher& launcher() { return launcher_; }
  /// A graph of steps is out of date once this has changed.
  [[nodiscard]] std::int64_t moves() const { return moves_ + launcher_.moves(); }

  /// Rehearses the batches that this many samples fall into. Training on them then allocates nothing.
  void prepare(Masters masters, std::int64_t samples);
  /// `number` counts the optimiser's steps from 1.
  void train(Masters masters, const Batch& batch, float rate, std::int64_t number);
  /// The forward half alone.
  void score(const float* parameters, const Batch& batch);

 private:
  struct Matrix {
    std::shared_ptr<void> memory;
    std::int64_t ld = 0;

    operator perceptile_input() const { return {memory.get(), ld}; }
    operator perceptile_output() const { return {memory.get(), ld}; }
  };

  struct Layer {
    Matrix z, output, gradient, delta;
  };

  void reserve(std::int64_t forward_rows, std::int64_t backward_rows);
  [[nodiscard]] perceptile_dims dims_of(int layer, const Batch& batch) const;
  [[nodiscard]] perceptile_input input_of(int layer, const Batch& batch) const;
  void forward(int layer, const float* parameters, const Batch& batch);
  void backward(int layer, const float* parameters, const Batch& batch);
  void update(int layer, float* parameters, const Batch& batch, const reference::StepConstants<float>& step);
  [[nodiscard]] float* gradient();

  std::unique_ptr<Machine> machine_;
  Launcher launcher_;
  Network net_;
  Recipe recipe_;
  int moments_;
  std::vector<Layer> layers_;
  std::int64_t forward_rows_ = 0;
  std::int64_t backward_rows_ = 0;
  std::int64_t moves_ = 0;
  std::shared_ptr<void> losses_;
  std::shared_ptr<void> gradient_;  ///< of all parameters; plain SGD with fp32 kernels needs none
};

}  // namespace perceptile::abi
