#pragma once

#include <memory>
#include <vector>

#include "engine/abi/launcher.hpp"
#include "engine/registry.hpp"

namespace perceptile::abi {

/// The `step` engine as a sequence of ABI calls, on the CPU or on a GPU. It works on the flat weights in
/// place. Of the outside kernels, one for a layer's operation comes before a GEMM.
class StepLearner : public Learner {
 public:
  StepLearner(const Machine& machine, const EngineSetup& setup, std::int64_t max_rows);

  [[nodiscard]] Input input() const override { return {PERCEPTILE_FP32, max_rows_}; }
  void load(FlatWeights weights) override { weights_ = weights; }
  /// Makes a dry run of the steps that this many rows fall into. Training on them then allocates nothing.
  void prepare(std::int64_t rows) override;
  Trained train(const Batch& batch, const StepRates& steps) override;

  /// The figures that a run reports never rest on an outside kernel.
  [[nodiscard]] bool can_score(Accuracy /*accuracy*/) const override { return launcher_.kernels().empty(); }
  void score(const Batch& batch) override;

  [[nodiscard]] Launcher* launcher() override { return &launcher_; }

 protected:
  /// Trains on as many of the first rows as it has a faster way for than step by step, and returns how many.
  virtual std::int64_t train_in_bulk(const Batch& /*batch*/, float /*rate*/) { return 0; }
  void step(const Batch& batch, float rate, std::int64_t number);
  /// A graph of steps is out of date once this has changed.
  [[nodiscard]] std::int64_t reallocations() const { return reallocations_ + launcher_.reallocations(); }

  // A step in parts, on the built-in kernels. `reserve` comes first.
  void reserve(std::int64_t forward_rows, std::int64_t backward_rows);
  void forward_pass(const Batch& batch);
  [[nodiscard]] perceptile_output last_deltas() const { return layers_.back().delta; }
  void backward_pass(const Batch& batch);
  void send_to_inputs(const Batch& batch, perceptile_output dx);
  void write_gradient(const Batch& batch, float factor, float* flat);
  [[nodiscard]] float* gradient_room();
  [[nodiscard]] FlatWeights weights() const { return weights_; }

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

  [[nodiscard]] perceptile_dims dims_of(int layer, const Batch& batch) const;
  [[nodiscard]] perceptile_input input_of(int layer, const Batch& batch) const;
  void forward_layer(int layer, const Batch& batch);
  void loss(const Batch& batch);
  void backward_layer(int layer, const Batch& batch);
  void update_layer(int layer, const Batch& batch, const reference::StepConstants<float>& step);

  const Machine& machine_;
  Launcher launcher_;
  Network net_;
  Recipe recipe_;
  std::int64_t max_rows_;
  int moments_;
  FlatWeights weights_;
  std::vector<Layer> layers_;
  std::int64_t forward_rows_ = 0;
  std::int64_t backward_rows_ = 0;
  std::int64_t reallocations_ = 0;
  std::shared_ptr<void> losses_;
  std::shared_ptr<void> gradient_;  ///< of all parameters; plain SGD with fp32 kernels needs none
};

}  // namespace perceptile::abi
