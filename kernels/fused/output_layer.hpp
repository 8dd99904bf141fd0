// The output layer's share of a training step in one launch, for a net with few outputs.
#pragma once

#include "elementwise/elementwise.hpp"

namespace perceptile::fused {

constexpr int max_fused_outputs = 16;

/// The 16-bit matrices are padded to multiples of 8 columns, and their rows are aligned to 16 bytes.
template <typename T>
struct OutputLayer {
  tile::Global<const T> inputs;   ///< the last hidden layer's outputs
  tile::Global<const T> slopes;   ///< and their slopes
  tile::Global<const T> weights;  ///< which the launch just before must not write, and neither the bias
  const float* bias = nullptr;
  elementwise::LossSettings loss;
  reference::Targets targets;
  float delta_scale = 1;

  tile::Global<float> scores;
  tile::Global<T> delta;        ///< `delta_scale` times the loss's gradient
  tile::Global<T> delta_below;  ///< the hidden layer's
};

/// The forward product, the loss's gradient and the backward product. The loss must not be a robust one.
template <typename T>
void train_output_layer(const OutputLayer<T>& layer, cudaStream_t stream);

}  // namespace perceptile::fused
