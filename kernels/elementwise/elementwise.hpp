// The elementwise kernels that the engines call directly. Each throws an Error if it cannot be launched.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime_api.h>

#include <cstdint>

#include "perceptile/network.hpp"
#include "reference/optimizer.hpp"
#include "reference/random.hpp"
#include "reference/targets.hpp"
#include "tile/global.hpp"

namespace perceptile::elementwise {

using reference::Targets;
using tile::Global;

struct LossSettings {
  Loss kind = Loss::squared_error;
  Activation activation = Activation::identity;  ///< of the output units, under squared error
  float smoothing = 0;
};

/// delta = scale * the gradient of each row's loss.
template <typename T>
void loss_gradient(const LossSettings& settings, Global<const float> scores, Targets targets, float scale,
                   Global<T> delta, cudaStream_t stream);

struct Tally {
  double loss;
  std::int64_t errors;     ///< none unless the targets are labels
  std::int64_t overflows;  ///< scores that are not finite
};
constexpr int tally_parts = 128;

/// Adds the rows' losses and errors to `parts` [tally_parts], whose sum is then the total.
void tally(const LossSettings& settings, Global<const float> scores, Targets targets, Tally* parts,
           cudaStream_t stream);

/// One step of the optimiser that has this many `moments`. They lie one after another, `count` apart.
void optimize(const reference::StepConstants<float>& step, int moments, const float* gradient,
              float* parameters, float* moment_values, std::int64_t count, cudaStream_t stream);

/// Takes the parameters into their running means, as number `member`.
void add_to_mean(const float* parameters, int member, float* means, std::int64_t count, cudaStream_t stream);

/// Copies a matrix of any alignment, rounding to `T`.
template <typename T>
void convert(Global<const float> from, Global<T> to, cudaStream_t stream);

template <typename T>
void convert_back(Global<const T> from, Global<float> to, cudaStream_t stream);

/// Row i of `to` becomes the row of `from` at position `first` + i of the order, rounded to `T`. From fp32 to
/// fp32 every bit is kept, so it serves labels too.
template <typename T>
void gather(Global<const float> from, reference::SampleOrder order, std::int64_t first, Global<T> to,
            cudaStream_t stream);

template <typename T>
void fill(Global<T> matrix, float value, cudaStream_t stream);

}  // namespace perceptile::elementwise
