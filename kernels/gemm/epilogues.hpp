// What can happen to a product's sums. epilogues.cuh holds the code. All but `Store` and a layer's scores
// move whole aligned quads, so the layers that use them are padded to a multiple of 4 units, whose weights
// are zero.
#pragma once

#include <cuda_bf16.h>

#include <climits>
#include <cstdint>

#include "gemm/plan.hpp"
#include "perceptile/network.hpp"
#include "reference/packed.hpp"
#include "reference/step.hpp"
#include "tile/global.hpp"

namespace perceptile::gemm {

using tile::Global;

/// The defaults of what an epilogue tells the kernels and the planner. `Work` explains most of it.
template <typename T, Layout Operands>
struct Traits {
  using Element = T;
  static constexpr Layout layout = Operands;
  static constexpr int widest = 256;
  static constexpr int bytes_per_sum = 2;
  static constexpr int group = 1;  ///< the products that one launch can take
  static constexpr bool can_correct = false;
  static constexpr Exit exit = Exit::quads;
  static constexpr int fetched_bytes = 0;
  /// Whether it is slow enough to get warps of its own, which run it beside the next tile's product.
  static constexpr bool overlaps = false;

  /// Whether only the results below the diagonal are wanted.
  static constexpr bool lower() { return false; }
};

/// A factor that is either given, or read on the device so that a captured graph outlives a change of it.
struct Factor {
  float value = 1;
  const float* on_device = nullptr;

  [[nodiscard]] PERCEPTILE_PORTABLE float get() const { return on_device != nullptr ? *on_device : value; }
};

/// The plain result, of any size and alignment: in fp32 if `wide` is given, else rounded.
template <typename T, Layout Operands>
struct Store : Traits<T, Operands> {
  static constexpr int widest = 320;

  Global<T> rounded;
  Global<float> wide;
  float alpha = 1;  ///< of the sums
  float beta = 0;   ///< of the old result, which is not read if this is 0
};

/// Adds the bias. A hidden layer stores the activation and its slope. The last gives `scores`.
template <typename T>
struct Forward : Traits<T, Layout::nt> {
  static constexpr int bytes_per_sum = 4;

  const float* bias = nullptr;
  Activation activation = Activation::identity;
  Global<T> output;
  Global<T> slope;
  Global<float> scores;
  int units = INT_MAX;  ///< the columns past these only pad the layer, and put out 0
};

/// Adds the bias and applies the activation, for inference alone. The result, of any size and alignment, is
/// in fp32 if `wide` is given, else rounded.
template <typename T>
struct Infer : Traits<T, Layout::nt> {
  const float* bias = nullptr;
  Activation activation = Activation::identity;
  Global<T> rounded;
  Global<float> wide;
};

/// delta = sums * slope
template <typename T>
struct Backward : Traits<T, Layout::nn> {
  static constexpr int bytes_per_sum = 4;

  Global<const T> slope;
  Global<T> delta;
};

/// The sums are a layer's gradient, and take it through the optimiser. The layer's inputs have a column of
/// ones at `bias_col`, which makes the bias one more weight.
template <typename T>
struct Update : Traits<T, Layout::tn> {
  static constexpr int widest = 128;
  static constexpr int bytes_per_sum = 16;
  static constexpr int group = 10;

  int moments = 0;
  float* state[3] = {};  ///< the fp32 parameters, then each moment: [rows, pitch], under 2^32 elements
  T* rounded = nullptr;  ///< the parameters' 16-bit copy
  std::uint32_t pitch = 0;
  int bias_col = 0;
  float* bias = nullptr;                       ///< a contiguous copy of that column, for `Forward`
  const reference::StepState* step = nullptr;  ///< in the device's memory
};

/// The same on packed state, which for AdamW moves 16 bytes a weight in place of 26. The moments are rounded
/// stochastically, by draws that depend on the step's number and the weight's place.
template <int Moments>
struct PackedUpdate : Traits<__nv_bfloat16, Layout::tn> {
  static constexpr int widest = 192;
  static constexpr int bytes_per_sum = 8 + 4 * Moments;
  static constexpr int group = 10;
  static constexpr bool overlaps = true;

  Global<__nv_bfloat16> operands;  ///< under 2^32 elements
  reference::PackedState state;    ///< which has that many moments
  int bias_col = 0;
  float* bias = nullptr;
  const reference::StepState* step = nullptr;
};

}  // namespace perceptile::gemm
