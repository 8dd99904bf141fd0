// A step in parts, for a loss, row weights or clipping that an engine's fused step lacks, and for the
// caller's own.
#pragma once

#include "engine/learner.hpp"
#include "reference/step.hpp"

namespace perceptile {

/// The loss's gradient with respect to the last layer's values is stored here, times `scale`.
struct Deltas {
  MatrixView values{};
  float scale = 1;
};

/// The calls of one step get the same batch. They only enqueue work on memory that stays where it is until a
/// larger batch comes, so a graph can replay them.
class Backprop {
 public:
  Backprop() = default;
  Backprop(const Backprop&) = delete;
  Backprop& operator=(const Backprop&) = delete;
  virtual ~Backprop() = default;

  /// Makes room for a step of that many rows, and says where their deltas go.
  virtual Deltas deltas(std::int64_t rows) = 0;
  /// Writes the batch's scores, and keeps the activations.
  virtual void forward(const Batch& batch) = 0;
  /// Sends the deltas down to the first layer.
  virtual void backward(const Batch& batch) = 0;

  /// After that, in any order. `dx` is in the device's memory, in fp32 or the engine's type. `flat` is laid
  /// out as the parameters are, and gets `factor` times the gradient as the deltas are stored.
  virtual void input_gradient(const Batch& batch, MatrixView dx) = 0;
  virtual void gradient(const Batch& batch, float factor, float* flat) = 0;
  /// `step` is in the device's memory.
  virtual void update(const Batch& batch, const reference::StepState* step) = 0;
};

}  // namespace perceptile
