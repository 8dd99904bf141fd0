// The losses with their gradients, from the last layer's summed inputs z.
#pragma once

#include <cmath>
#include <cstdint>

#include "reference/activation.hpp"
#include "reference/targets.hpp"

namespace perceptile::reference {

/// The probability that the label gives to one class, after smoothing.
template <typename Real>
PERCEPTILE_PORTABLE Real smoothed_label(bool is_label, Real smoothing, std::int64_t classes) {
  return (is_label ? 1 - smoothing : Real(0)) + smoothing / Real(classes);
}

/// The output that a label's `probability` asks for. Squared error spreads probabilities over -1 to 1.
template <typename Real>
PERCEPTILE_PORTABLE Real label_target(Loss kind, Real probability) {
  return kind == Loss::squared_error ? 2 * probability - 1 : probability;
}

/// What output `k` should be, where a label would give it this `probability`.
template <typename Real>
PERCEPTILE_PORTABLE Real target_value(Loss kind, RowTarget row, std::int64_t k, Real probability) {
  return row.values != nullptr ? row.values[k] : label_target(kind, probability);
}

/// One class's part of a row's loss, and the loss's gradient with respect to that class's z.
template <typename Real>
struct LossTerm {
  Real loss;
  Real delta;
};

template <typename Math = StandardMath, typename Real>
PERCEPTILE_PORTABLE LossTerm<Real> squared_error_term(Activation activation, Real z, Real target) {
  const Activated<Real> unit = activate<Math>(activation, z);
  const Real miss = unit.value - target;
  return {miss * miss / 2, miss * unit.slope};
}

template <typename Real>
PERCEPTILE_PORTABLE LossTerm<Real> cross_entropy_term(Real log_probability, Real target) {
  return {-target * log_probability, std::exp(log_probability) - target};
}

/// L1 or Huber, for an output that exceeds its target by `miss`. They follow PyTorch, and NaN comes through.
template <typename Real>
PERCEPTILE_PORTABLE LossTerm<Real> robust_term(Loss kind, Real huber_delta, Real miss) {
  const Real size = std::abs(miss);
  const Real sign = Real(miss > 0) - Real(miss < 0);
  if (kind == Loss::l1) return {size, sign};
  if (size <= huber_delta) return {miss * miss / 2, miss};
  return {huber_delta * (size - huber_delta / 2), huber_delta * sign};
}

/// The first class with the highest score.
template <typename Real>
PERCEPTILE_PORTABLE std::int32_t best_class(std::int64_t classes, const Real* z) {
  std::int32_t best = 0;
  for (std::int32_t k = 1; k < classes; ++k) {
    if (z[k] > z[best]) best = k;
  }
  return best;
}

/// Softmax's denominator is exp(peak + log_sum). Apart, the two keep the digits of a small log-probability.
template <typename Real>
struct Softmax {
  Real peak;
  Real log_sum;
};

template <typename Real>
Softmax<Real> softmax_of(std::int64_t classes, const Real* z) {
  const Real peak = z[best_class(classes, z)];
  Real sum = 0;
  for (std::int64_t k = 0; k < classes; ++k) sum += std::exp(z[k] - peak);
  return {peak, std::log(sum)};
}

template <typename Real>
LossTerm<Real> loss_term(Loss kind, Activation activation, Real z, Softmax<Real> softmax, Real target) {
  const Real log_probability = z - softmax.peak - softmax.log_sum;
  return kind == Loss::cross_entropy ? cross_entropy_term(log_probability, target)
                                     : squared_error_term(activation, z, target);
}

/// loss [rows], and delta [rows, classes] = scale * its gradient. `activation` applies to squared error
/// alone. This is the ABI's loss, in a form that the translator can read.
template <typename Real>
void loss_and_delta(std::int64_t rows, std::int64_t classes, Loss kind, Activation activation, Real smoothing,
                    Real scale, const Real* z, const std::int32_t* labels, Real* loss, Real* delta) {
  for (std::int64_t row = 0; row < rows; ++row) {
    const Real* scores = z + row * classes;
    const Softmax<Real> softmax = softmax_of(classes, scores);
    Real total = 0;
    for (std::int64_t k = 0; k < classes; ++k) {
      const Real target = label_target(kind, smoothed_label(k == labels[row], smoothing, classes));
      const LossTerm<Real> term = loss_term(kind, activation, scores[k], softmax, target);
      total += term.loss;
      delta[row * classes + k] = scale * term.delta;
    }
    loss[row] = total;
  }
}

/// The same for targets of either kind.
template <typename Real>
void loss_toward(std::int64_t rows, std::int64_t classes, Loss kind, Activation activation, Real smoothing,
                 Real scale, const Real* z, Targets targets, Real* loss, Real* delta) {
  if (targets.are_labels())
    return loss_and_delta(rows, classes, kind, activation, smoothing, scale, z, targets.labels, loss, delta);
  for (std::int64_t row = 0; row < rows; ++row) {
    const Real* scores = z + row * classes;
    const Softmax<Real> softmax = softmax_of(classes, scores);
    loss[row] = 0;
    for (std::int64_t k = 0; k < classes; ++k) {
      const LossTerm<Real> term =
          loss_term<Real>(kind, activation, scores[k], softmax, targets[row].values[k]);
      loss[row] += term.loss;
      delta[row * classes + k] = scale * term.delta;
    }
  }
}

}  // namespace perceptile::reference
