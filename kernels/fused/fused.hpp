// Kernels for where the GEMM's launches would be mostly latency or traffic: a layer with few rows, and whole
// narrow nets. They need sm_80 or later, and throw an Error if they cannot be launched.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime_api.h>

#include "elementwise/elementwise.hpp"
#include "fused/plan.hpp"
#include "gemm/epilogues.hpp"

namespace perceptile::fused {

using tile::Global;

/// A layer's inputs, at any alignment: in fp32 if `wide` is given, else rounded.
template <typename T>
struct Inputs {
  Global<const T> rounded{};
  Global<const float> wide{};

  [[nodiscard]] PERCEPTILE_PORTABLE int rows() const {
    return wide.data != nullptr ? wide.rows : rounded.rows;
  }
};

/// One layer. With `settled`, the launch before does not write the weights, so they are read while it runs.
template <typename T>
void few_rows(const gemm::Card& card, const Inputs<T>& x, Global<const T> weights,
              const gemm::Infer<T>& epilogue, bool settled, cudaStream_t stream);

/// Whether that is expected to beat the GEMM.
inline bool suits_few_rows(const gemm::Card& card, int rows, int inputs, int units) {
  // Each block reads its own copy of its operands from L2, where the GEMM shares them across a larger tile.
  const double blocks = 1.0 * ceil_div(units, 16) * ceil_div(rows, 16);
  const double bytes = blocks * (16 + std::min(rows, 16)) * inputs * 2;
  return rows <= 4 || (blocks <= 2 * card.multiprocessors && bytes <= 8e4 * card.multiprocessors);
}

template <typename T>
struct Layer {
  /// Both of its sizes are padded with zeros to a multiple of 8, and its rows are aligned to 16 bytes.
  Global<T> weights;
  float* bias;
};

/// Layers that follow each other.
template <typename T>
struct Stack {
  Plan plan;
  Layer<T> layers[max_layers];
  Activation activation;  ///< of all but the last
};

/// `last` takes the last layer's values; its bias and activation are not used. `settled` is as above.
template <typename T>
void infer(const gemm::Card& card, const Stack<T>& stack, const Inputs<T>& x, const gemm::Infer<T>& last,
           bool settled, cudaStream_t stream);

/// A layer's fp32 parameters and their moments. They lie as its weights do, with the bias after each row.
struct Master {
  float* state[3];
  int inputs;
  int units;
};

/// Whole steps of one size, on consecutive rows. Everything is in the device's memory, and is checked there.
template <typename T>
struct Steps {
  Stack<T> stack;
  Master masters[max_layers];

  Inputs<T> x;
  ConstMatrixView targets;  ///< int32 or int64 labels, or fp32
  ConstMatrixView weights;  ///< of the rows' losses, if any; fp32
  int classes;
  int rows;  ///< of each step
  int count;
  float rates[max_steps];

  Optimizer optimizer;
  int moments;
  elementwise::LossSettings loss;
  float delta_scale;

  elementwise::Tally* tally;    ///< as in `TallyCall`
  reference::StepState* state;  ///< counts the steps; a fault stops it before that step's update
  float* workspace;
};

template <typename T>
void train(const gemm::Card& card, const Steps<T>& steps, cudaStream_t stream);

}  // namespace perceptile::fused
