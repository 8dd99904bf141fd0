#pragma once

#include "elementwise/elementwise.hpp"
#include "reference/loss.hpp"
#include "tile/warp.cuh"

namespace perceptile::elementwise {

/// A class's log-probability is z - peak - log_sum.
struct Softmax {
  float peak;
  float log_sum;
};

/// Of one row, by an aligned group of `lanes` lanes. The whole warp must call.
__device__ inline Softmax softmax_of(const float* z, int classes, int lanes) {
  const int first = tile::lane() & (lanes - 1);
  float peak = -INFINITY;
  for (int k = first; k < classes; k += lanes) peak = fmaxf(peak, z[k]);
  peak = tile::reduce_lanes(peak, lanes, tile::Max{});
  // __expf loses accuracy only where its result is negligible: no argument here is positive.
  float sum = 0;
  for (int k = first; k < classes; k += lanes) sum += __expf(z[k] - peak);
  return {peak, logf(tile::reduce_lanes(sum, lanes))};
}

/// As the reference's, with the special-function unit.
__device__ inline reference::LossTerm<float> cross_entropy_term(float log_probability, float target) {
  return {-target * log_probability, __expf(log_probability) - target};
}

/// One row's loss, by an aligned group of `lanes` lanes. Calls `emit(k, delta)` for this lane's classes,
/// after the last read of z[k], and returns their part of the loss. The whole warp must call; a group with no
/// row passes 0 classes.
template <typename Emit>
__device__ float row_loss(const LossSettings& settings, const float* z, int classes,
                          reference::RowTarget wanted, int lanes, Emit emit) {
  const int first = tile::lane() & (lanes - 1);
  const float off = __fdividef(settings.smoothing, static_cast<float>(classes));
  const float on = 1 - settings.smoothing + off;
  float loss = 0;
  const auto each_term = [&](Loss kind, auto term_of) {
    for (int k = first; k < classes; k += lanes) {
      const reference::LossTerm<float> term =
          term_of(z[k], reference::target_value(kind, wanted, k, k == wanted.label ? on : off));
      loss += term.loss;
      emit(k, term.delta);
    }
  };
  if (settings.kind == Loss::squared_error) {
    const auto squared = [&](auto activation) {
      each_term(Loss::squared_error, [&](float score, float target) {
        return reference::squared_error_term(activation, score, target);
      });
    };
    // The usual case has a loop of its own, with no choice in it.
    if (settings.activation == Activation::scaled_tanh) {
      squared(std::integral_constant<Activation, Activation::scaled_tanh>{});
    } else {
      squared(settings.activation);
    }
    return loss;
  }
  const Softmax softmax = softmax_of(z, classes, lanes);
  each_term(Loss::cross_entropy, [&](float score, float target) {
    return cross_entropy_term(score - softmax.peak - softmax.log_sum, target);
  });
  return loss;
}

/// Lanes for a row: enough that none has over 32 classes, then more while `rows` leave some of `threads`
/// idle.
PERCEPTILE_PORTABLE int lanes_per_row(std::int64_t rows, int classes, int threads) {
  int lanes = 1;
  while (lanes < 32 && lanes < classes && (32 * lanes < classes || 2 * rows * lanes <= threads)) lanes *= 2;
  return lanes;
}

}  // namespace perceptile::elementwise
