// What the GPU's engines have in common.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <span>

#include "elementwise/elementwise.hpp"
#include "engine/cuda/runtime.hpp"
#include "gemm/card.hpp"
#include "perceptile/kernel_abi.h"
#include "perceptile/recipe.hpp"

namespace perceptile::cuda {

/// One net in training. Between calls its parameters are here, flat, whatever an engine does with them
/// meanwhile.
struct Training {
  Network network;
  Recipe recipe;
  gemm::Card card;
  Stream stream{};
  Buffer<float> parameters{};
  Buffer<float> moments{};
  std::int64_t steps = 0;
  std::int64_t version =
      0;  ///< counts the changes to `parameters`, so that a copy knows when it is out of date

  [[nodiscard]] elementwise::LossSettings loss() const {
    return {network.loss, network.output_activation(), recipe.label_smoothing};
  }
  [[nodiscard]] int moment_count() const { return reference::moment_count(recipe.optimizer); }
};

/// Inputs of every type are padded with zeros to a multiple of 8, which a column of ones follows: the bias's
/// input.
constexpr int padded(int width) { return round_up(width, 8); }
constexpr std::int64_t pitch_for(int width) { return round_up<std::int64_t>(padded(width) + 1, 64); }

template <typename T>
constexpr perceptile_type type_of = std::is_same_v<T, float>    ? PERCEPTILE_FP32
                                    : std::is_same_v<T, __half> ? PERCEPTILE_FP16
                                                                : PERCEPTILE_BF16;

/// Samples that are ready for a net, and room for the last layer's values.
struct Samples {
  const void* values;
  int width;
  const std::int32_t* labels;
  Global<float> scores;

  [[nodiscard]] int count() const { return scores.rows; }

  template <typename T>
  [[nodiscard]] Global<const T> inputs() const {
    return {static_cast<const T*>(values), count(), width, pitch_for(width)};
  }
};

class Scorer {
 public:
  Scorer() = default;
  Scorer(const Scorer&) = delete;
  Scorer& operator=(const Scorer&) = delete;
  virtual ~Scorer() = default;

  /// With the current parameters.
  virtual void score(const Samples& samples) = 0;
};

class Learner {
 public:
  Learner() = default;
  Learner(const Learner&) = delete;
  Learner& operator=(const Learner&) = delete;
  virtual ~Learner() = default;

  [[nodiscard]] virtual Engine engine() const = 0;
  [[nodiscard]] virtual perceptile_type input_type() const = 0;
  /// If it has a faster way than fp32 to score samples of that type.
  [[nodiscard]] virtual Scorer* scorer() { return nullptr; }

  /// Trains on the samples in order, and leaves each one's scores from before its update. `rates` holds one
  /// rate, or one for each step. Returns how many it has trained on: all, unless it is `sweep` and gives up.
  virtual int train(const Samples& samples, std::span<const float> rates) = 0;
};

}  // namespace perceptile::cuda
