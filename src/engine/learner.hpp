// The interface of every engine, on either device.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "perceptile/kernel_abi.h"
#include "perceptile/view.hpp"
#include "reference/targets.hpp"

namespace perceptile {

namespace abi {
class Launcher;
}

class Backprop;
using reference::Targets;

constexpr Element element_of(perceptile_type type) {
  return type == PERCEPTILE_FP32 ? Element::fp32 : type == PERCEPTILE_FP16 ? Element::fp16 : Element::bf16;
}

/// A net's fp32 values in the device's memory, flat as `Network` describes.
struct FlatWeights {
  float* parameters = nullptr;
  float* moments = nullptr;  ///< each array of the optimiser after the other; none for scoring alone
};

/// Rows that are ready for a net, in the device's memory.
struct Batch {
  std::int64_t rows = 0;
  perceptile_type type = PERCEPTILE_FP32;  ///< of the inputs
  void* inputs = nullptr;  ///< padded as the device's engines expect, with the bias's column of ones
  int width = 0;
  std::int64_t pitch = 0;
  Targets targets{};        ///< floats have no padding
  float* scores = nullptr;  ///< [rows, classes]: room for the last layer's values, before any squashing
  int classes = 0;
  float* losses = nullptr;         ///< [rows], on the CPU alone: its engines have each row's loss at hand
  const float* weights = nullptr;  ///< of the rows' losses, if any; only a step in parts has them
  const int* gate = nullptr;  ///< for `resident`: if it points to 0, a value was bad and nothing is trained

  [[nodiscard]] MatrixView input_view(Memory memory) const {
    return {inputs, rows, width, pitch, element_of(type), memory};
  }
  /// The scores, or other values of their shape.
  [[nodiscard]] MatrixView scores_like(float* values, Memory memory) const {
    return {values, rows, classes, classes, Element::fp32, memory};
  }

  [[nodiscard]] Batch slice(std::int64_t first, std::int64_t count) const {
    Batch part = *this;
    part.rows = count;
    part.inputs = static_cast<std::byte*>(inputs) + first * pitch * (type == PERCEPTILE_FP32 ? 4 : 2);
    part.targets = targets.from(first);
    part.scores += first * classes;
    if (losses != nullptr) part.losses += first;
    if (weights != nullptr) part.weights += first;
    return part;
  }
};

/// The caller's rows to train on, as `Net::train` describes them. Their shapes have been checked, and so have
/// their values if they are on the host.
struct Examples {
  ConstMatrixView x;
  ConstMatrixView targets;
  ConstMatrixView weights{};
};

/// One step of the optimiser.
struct Step {
  std::int64_t first;  ///< of its rows in the batch
  std::int64_t rows;
  float rate;
  std::int64_t number;  ///< in the whole run, from 1
};

/// How a batch falls into steps.
struct StepRates {
  std::int64_t rows_per_step = 1;
  std::span<const float> rates;  ///< one for all steps, or, unless the recipe is on-line, one for each
  std::int64_t steps_before = 0;

  template <typename Visit>
  void for_each_step(std::int64_t rows, Visit visit) const {
    for (std::int64_t first = 0, index = 0; first < rows; first += rows_per_step, ++index) {
      visit(Step{.first = first,
                 .rows = std::min(rows_per_step, rows - first),
                 .rate = rates[rates.size() == 1 ? 0 : index],
                 .number = steps_before + index + 1});
    }
  }
};

/// What one call of `Learner::train` has done.
struct Trained {
  std::int64_t rows = 0;
  std::int64_t blocks = 0;  ///< `sweep` alone: the blocks committed, and all sweeps, wasted ones too
  std::int64_t sweeps = 0;
};

/// `fast` lets an engine score in the 16-bit type that it trains in.
enum class Accuracy : std::uint8_t { fast, exact };

/// An engine at work on one net. Between `load` and `store` it keeps the weights in whatever layout suits it.
class Learner {
 public:
  struct Input {
    perceptile_type type;
    std::int64_t max_rows;  ///< of a batch; a whole number of steps
  };

  Learner() = default;
  Learner(const Learner&) = delete;
  Learner& operator=(const Learner&) = delete;
  virtual ~Learner() = default;

  [[nodiscard]] virtual Input input() const = 0;

  /// An engine may go on to work on `weights` in place, and then has nothing to store.
  virtual void load(FlatWeights weights) = 0;
  virtual void store(FlatWeights /*weights*/) {}

  /// Announces a data set's length. An outside kernel may serve nothing but its last, short step.
  virtual void prepare(std::int64_t /*rows*/) {}
  /// Trains on the rows in order, and leaves each one's scores from before its update. It trains on all of
  /// them, unless it is `sweep` and gives up.
  virtual Trained train(const Batch& batch, const StepRates& steps) = 0;

  [[nodiscard]] virtual bool can_score(Accuracy /*accuracy*/) const { return false; }
  virtual void score(const Batch& /*batch*/) {}
  /// The same for any matrices in the device's memory, in fp32 or the engine's type. Only an engine that has
  /// a `backprop` does it.
  virtual void predict(ConstMatrixView /*x*/, MatrixView /*y*/) {}
  [[nodiscard]] virtual Backprop* backprop() { return nullptr; }

  /// Whether `train` does all that a step in parts does, in place of leaving scores: it weighs the rows,
  /// keeps the platform's tally and count of steps, and stops at a fault.
  [[nodiscard]] virtual bool is_self_contained() const { return false; }
  /// Such an engine's `train` on the caller's matrices, if it can read them where they lie.
  virtual bool train_in_place(const Examples& /*examples*/, const StepRates& /*steps*/) { return false; }

  /// Whether `train` stops before a step whose loss is not finite.
  [[nodiscard]] virtual bool stops_at_divergence() const { return false; }

  /// Of the outside kernels, one of which may be a deformation.
  [[nodiscard]] virtual abi::Launcher* launcher() { return nullptr; }

  /// An engine whose speed depends on the data says here whether it was the faster when it last trained.
  [[nodiscard]] virtual bool beats_fallback() const { return true; }
  /// What it has learnt about the data beside the weights, for a checkpoint. What it cannot read starts
  /// afresh.
  [[nodiscard]] virtual std::vector<std::int64_t> tuning() const { return {}; }
  virtual void restore_tuning(std::span<const std::int64_t> /*saved*/) {}
};

}  // namespace perceptile
