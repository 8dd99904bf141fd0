// The elementwise kernels that the engines call directly. Each throws an Error if it cannot be launched.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime_api.h>

#include <cstdint>
#include <span>

#include "perceptile/network.hpp"
#include "reference/optimizer.hpp"
#include "reference/packed.hpp"
#include "reference/random.hpp"
#include "reference/step.hpp"
#include "reference/targets.hpp"
#include "tile/global.hpp"

namespace perceptile::elementwise {

using reference::Targets;
using tile::Global;

struct LossSettings {
  Loss kind = Loss::squared_error;
  Activation activation = Activation::identity;  ///< of the output units, under squared error
  float smoothing = 0;
  float huber_delta = 1;
};

/// delta = scale * the gradient of each row's loss, which must not be a robust one.
template <typename T>
void loss_gradient(const LossSettings& settings, Global<const float> scores, Targets targets, float scale,
                   Global<T> delta, cudaStream_t stream);

struct Tally {
  double loss;
  std::int64_t errors;     ///< none unless the targets are labels
  std::int64_t overflows;  ///< scores that are not finite
  std::int64_t rows;
};
constexpr int tally_parts = 128;

struct TallyCall {
  LossSettings settings;
  Global<const float> scores;
  Targets targets;
  Tally* parts;                    ///< [tally_parts], whose sum is the total
  const float* weights = nullptr;  ///< of the rows' losses
  MatrixView deltas{};             ///< if given, gets `delta_scale` times the losses' gradients
  float delta_scale = 1;
  reference::StepState* step = nullptr;  ///< if given, is stopped by a loss or a score that is not finite
};

/// Adds the rows' losses and errors to the totals.
void tally(const TallyCall& call, cudaStream_t stream);

/// One step of the optimiser that has this many `moments`. They lie one after another, `count` apart. A
/// `state` on the device replaces `step`, scales the gradient, and may have stopped the step.
void optimize(const reference::StepConstants<float>& step, int moments, const float* gradient,
              float* parameters, float* moment_values, std::int64_t count, cudaStream_t stream,
              const reference::StepState* state = nullptr);

constexpr int clip_shares = 256;

/// As `reference::clip_step`. `shares` is room for `clip_shares` floats.
void clip(const float* gradient, std::int64_t count, float limit, float* shares, reference::StepState* state,
          cudaStream_t stream);

constexpr int max_transfers = 3;

/// Makes the transfers, all on the device, and applies any `start` to `state`. A bad value arrives as NaN, or
/// as the label 0, and stops `state` if that is given.
void transfer(std::span<const reference::Transfer> transfers, const reference::StepStart* start,
              reference::StepState* state, cudaStream_t stream);

/// Takes the parameters into their running means, as number `member`.
void add_to_mean(const float* parameters, int member, float* means, std::int64_t count, cudaStream_t stream);

/// Copies a matrix of any alignment, rounding to `T`.
template <typename T>
void convert(Global<const float> from, Global<T> to, cudaStream_t stream);

template <typename T>
void convert_back(Global<const T> from, Global<float> to, cudaStream_t stream);

/// Lays a layer's `weights` and `bias` out as `padded`, with zeros around them and the bias in the column
/// after its last. `rounded` and `padded_bias` get copies, if they are given.
template <typename T>
void pad_layer(Global<const float> weights, const float* bias, Global<float> padded, Global<T> rounded,
               float* padded_bias, cudaStream_t stream);

/// A layer in the packed layout, whose bias is in the column after the last of `operands`.
struct PackedLayer {
  Global<__nv_bfloat16> operands;
  reference::PackedState state;
  float* bias;  ///< a contiguous copy of that column
};

/// As `pad_layer`, for one array of a packed layer: 0 for the weights, which keep every bit, or a moment,
/// which is rounded to nearest.
void pack_layer(Global<const float> weights, const float* bias, const PackedLayer& to, int array,
                cudaStream_t stream);
void unpack_layer(const PackedLayer& from, int array, Global<float> weights, float* bias,
                  cudaStream_t stream);

/// Row i of `to` becomes the row of `from` at position `first` + i of the order, rounded to `T`. From fp32 to
/// fp32 every bit is kept, so it serves labels too.
template <typename T>
void gather(Global<const float> from, reference::SampleOrder order, std::int64_t first, Global<T> to,
            cudaStream_t stream);

template <typename T>
void fill(Global<T> matrix, float value, cudaStream_t stream);

}  // namespace perceptile::elementwise
