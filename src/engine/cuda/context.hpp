// What the GPU's engines have in common.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>

#include "elementwise/elementwise.hpp"
#include "engine/cuda/runtime.hpp"
#include "engine/platform.hpp"
#include "gemm/card.hpp"
#include "perceptile/kernel_abi.h"
#include "perceptile/recipe.hpp"

namespace perceptile::cuda {

/// The net that a GPU works on, and the stream that it works on.
struct Context {
  Network network;
  Recipe recipe;
  gemm::Card card;
  Stream stream{};
  elementwise::Tally* tally = nullptr;  ///< the platform's own, like the next
  reference::StepState* step = nullptr;

  [[nodiscard]] elementwise::LossSettings loss() const {
    return {network.loss, network.output_activation(), recipe.label_smoothing, recipe.huber_delta};
  }
  [[nodiscard]] int moment_count() const { return reference::moment_count(recipe.optimizer); }

  /// Inputs of this type, in batches of up to 128 MB.
  [[nodiscard]] Learner::Input input(perceptile_type type) const;
  /// The platform must be a GPU's.
  static const Context& of(Platform& platform);
};

/// Inputs of every type are padded with zeros to a multiple of 8, which a column of ones follows: the bias's
/// input.
constexpr int padded(int width) { return round_up(width, 8); }
constexpr std::int64_t pitch_for(int width) { return round_up<std::int64_t>(padded(width) + 1, 64); }

template <typename T>
constexpr perceptile_type type_of = std::is_same_v<T, float>    ? PERCEPTILE_FP32
                                    : std::is_same_v<T, __half> ? PERCEPTILE_FP16
                                                                : PERCEPTILE_BF16;

template <typename T, typename Void>
Global<T> global_of(const BasicMatrixView<Void>& view) {
  return {static_cast<T*>(view.data), static_cast<int>(view.rows), static_cast<int>(view.columns),
          view.stride};
}

template <typename T>
MatrixView view_of(Global<T> matrix) {
  return {matrix.data, matrix.rows, matrix.cols, matrix.pitch, element_of(type_of<T>), Memory::device};
}

template <typename T>
Global<const T> inputs_of(const Batch& batch) {
  return {static_cast<const T*>(batch.inputs), static_cast<int>(batch.rows), batch.width, batch.pitch};
}

inline Global<float> scores_of(const Batch& batch) {
  return {batch.scores, static_cast<int>(batch.rows), batch.classes, batch.classes};
}

}  // namespace perceptile::cuda
