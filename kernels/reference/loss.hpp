// Both losses with their gradients, from the last layer's summed inputs z.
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

/// What output `k` should be, where a label would give it this `probability`. Squared error spreads probabilities
/// over -1 to 1.
template <typename Real>
PERCEPTILE_PORTABLE Real target_value(Loss kind, RowTarget row, std::int64_t k, Real probability) {
  if (row.values != nullptr) return row.values[k];
  return kind == Loss::squared_error ? 2 * probability - 1 : probability;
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

  Softmax(std::int64_t classes, const Real* z) : peak(z[best_class(classes, z)]) {
    Real sum = 0;
    for (std::int64_t k = 0; k < classes; ++k) sum += std::exp(z[k] - peak);
    log_sum = std::log(sum);
  }

  [[nodiscard]] Real log_denominator() const { return peak + log_sum; }
  [[nodiscard]] Real log_probability(Real z) const { return z - peak - log_sum; }
};

/// loss [rows], and delta [rows, classes] = scale * its gradient. `activation` applies to squared error
/// alone.
template <typename Real>
void loss_and_delta(std::int64_t rows, std::int64_t classes, Loss kind, Activation activation, Real smoothing,
                    Real scale, const Real* z, Targets targets, Real* loss, Real* delta) {
  for (std::int64_t row = 0; row < rows; ++row) {
    const Real* scores = z + row * classes;
    const Softmax<Real> softmax(classes, scores);
    const RowTarget wanted = targets[row];
    Real total = 0;
    for (std::int64_t k = 0; k < classes; ++k) {
      const Real target = target_value(kind, wanted, k, smoothed_label(k == wanted.label, smoothing, classes));
      const LossTerm<Real> term = kind == Loss::cross_entropy
                                      ? cross_entropy_term(softmax.log_probability(scores[k]), target)
                                      : squared_error_term(activation, scores[k], target);
      total += term.loss;
      delta[row * classes + k] = scale * term.delta;
    }
    loss[row] = total;
  }
}

}  // namespace perceptile::reference
