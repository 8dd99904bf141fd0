// One parameter's step under each optimiser. Both follow PyTorch, with decoupled weight decay.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "perceptile/recipe.hpp"
#include "reference/portable.hpp"

namespace perceptile::reference {

/// How many values an optimiser remembers for each parameter.
inline int moment_count(const Optimizer& optimizer) {
  if (optimizer.kind == Optimizer::Kind::adamw) return 2;
  return optimizer.momentum == 0 ? 0 : 1;
}

/// The constants of one step, worked out once for all parameters.
template <typename Real>
struct StepConstants {
  Real keep;   ///< 1 - rate * weight decay
  Real rate;   ///< for AdamW, with both bias corrections folded in
  Real beta1;  ///< for SGD, the momentum
  Real beta2;
  Real epsilon;  ///< with the second bias correction folded in
};

/// `step` counts from 1.
template <typename Real>
PERCEPTILE_PORTABLE StepConstants<Real> step_constants(const Optimizer& optimizer, double rate,
                                                       std::int64_t step) {
  const Real keep = Real(1 - rate * optimizer.weight_decay);
  if (optimizer.kind == Optimizer::Kind::sgd) return {keep, Real(rate), optimizer.momentum, 0, 0};
  const double first = 1 - std::pow(double{optimizer.beta1}, static_cast<double>(step));
  const double second = std::sqrt(1 - std::pow(double{optimizer.beta2}, static_cast<double>(step)));
  return {keep, Real(rate * second / first), optimizer.beta1, optimizer.beta2,
          Real(optimizer.epsilon * second)};
}

template <typename Real>
PERCEPTILE_PORTABLE void sgd_step(const StepConstants<Real>& c, Real gradient, Real& parameter) {
  parameter = c.keep * parameter - c.rate * gradient;
}

template <typename Real>
PERCEPTILE_PORTABLE void momentum_step(const StepConstants<Real>& c, Real gradient, Real& parameter,
                                       Real& velocity) {
  velocity = c.beta1 * velocity + gradient;
  sgd_step(c, velocity, parameter);
}

template <typename Real>
PERCEPTILE_PORTABLE void adamw_step(const StepConstants<Real>& c, Real gradient, Real& parameter, Real& mean,
                                    Real& square) {
  mean = c.beta1 * mean + (1 - c.beta1) * gradient;
  square = c.beta2 * square + (1 - c.beta2) * gradient * gradient;
  sgd_step(c, mean / (std::sqrt(square) + c.epsilon), parameter);
}

/// The step of the optimiser that has this many moments. It leaves the others alone.
template <int Moments, typename Real>
PERCEPTILE_PORTABLE void optimizer_step(const StepConstants<Real>& c, Real gradient, Real& parameter,
                                        Real& first, Real& second) {
  if constexpr (Moments == 0) sgd_step(c, gradient, parameter);
  if constexpr (Moments == 1) momentum_step(c, gradient, parameter, first);
  if constexpr (Moments == 2) adamw_step(c, gradient, parameter, first, second);
}

/// A running mean of parameters, once it has taken in `parameter` as number `count`.
PERCEPTILE_PORTABLE float next_mean(float mean, float parameter, int count) {
  return mean + 1 / static_cast<float>(count) * (parameter - mean);
}

/// Calls `body` with `moments` as a compile-time constant.
template <typename Body>
PERCEPTILE_PORTABLE void with_moments(int moments, Body body) {
  if (moments == 0) return body(std::integral_constant<int, 0>{});
  if (moments == 1) return body(std::integral_constant<int, 1>{});
  body(std::integral_constant<int, 2>{});
}

}  // namespace perceptile::reference
