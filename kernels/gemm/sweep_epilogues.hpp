// The epilogues of the `sweep` engine, whose products are short and wait for each other, so that every
// instruction counts. All but the commit work on fragments, and need columns in multiples of 8.
// sweep_epilogues.cuh holds the code.
#pragma once

#include <cuda_fp16.h>

#include "gemm/epilogues.hpp"

namespace perceptile::gemm {

template <Layout Operands>
struct SweepTraits : Traits<__half, Operands> {
  static constexpr Exit exit = Exit::fragments;
};

/// A hidden layer's forward pass: output = f(keep^row * (sums + bias)), with the decay of online::Decay.
struct HiddenOutputs : SweepTraits<Layout::nt> {
  static constexpr int fetched_bytes = 64 * sizeof(float);
  static constexpr bool can_correct = true;

  const float* bias = nullptr;
  Activation activation = Activation::identity;
  Global<__half> output;
  Global<__half> slope;  ///< only if it is given, and the outputs do not give the slopes
  Factor log_keep{0};
  int units = INT_MAX;  ///< the columns past these only pad the layer, and put out 0
};

/// The backward pass into a hidden layer: delta = keep^row * sums * slope.
struct HiddenDeltas : SweepTraits<Layout::nn> {
  static constexpr int fetched_bytes = 16 * 64 * sizeof(__half);
  static constexpr bool can_correct = true;

  Activation activation = Activation::identity;
  Global<const __half> saved;  ///< the layer's outputs if they give its slopes, and else the slopes
  Global<__half> delta;
  Factor log_keep{0};
  int* gate = nullptr;  ///< if given, it is closed when a delta is NaN or beyond fp16's range
};

/// factor * sums strictly below the diagonal, and zero elsewhere. Tiles wholly above it are not written.
struct LowerGram : SweepTraits<Layout::nt> {
  static constexpr int group = 20;
  static constexpr bool lower() { return true; }

  Global<__half> gram;
  Factor factor;
  /// Each 16 rows then hold their tiles of 16 by 16 one after another, as the lanes' operands of mma.sync.
  /// The rows must be a multiple of 16.
  bool packed = false;
};

/// All that the output-layer solve waits for, in one launch. A product is a Gram matrix if it has one, and
/// else gives scores = keep^row * (sums + bias), which may have any number of columns.
struct ScoresOrGram : SweepTraits<Layout::nt> {
  static constexpr int fetched_bytes = HiddenOutputs::fetched_bytes;
  static constexpr int group = 4;
  static constexpr bool can_correct = true;
  [[nodiscard]] PERCEPTILE_PORTABLE bool lower() const { return gram.gram.data != nullptr; }

  LowerGram gram;
  const float* bias = nullptr;
  Global<float> scores;
  Factor log_keep{0};
};

/// weights += factor * sums - lost * weights, with a layer's inputs as for `Update`. It works on quads.
/// Moving the weights by TMA beside the next tile's product is no faster, since the operands' loads then wait
/// behind those stores.
struct Commit : Traits<__half, Layout::tn> {
  static constexpr int widest = 128;
  static constexpr int bytes_per_sum = 10;
  static constexpr int group = 10;

  Global<float> weights;   ///< with room for the product's columns, rounded up to a whole quad
  Global<__half> rounded;  ///< their 16-bit copy
  int bias_col = 0;
  float* bias = nullptr;
  Factor factor;
  Factor lost;
};

}  // namespace perceptile::gemm
