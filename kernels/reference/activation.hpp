// The activations and their derivatives, both as functions of the unit's summed input z.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "perceptile/network.hpp"
#include "reference/portable.hpp"

namespace perceptile::reference {

constexpr double scaled_tanh_height = 1.7159;
constexpr double scaled_tanh_steepness = 0.6666;

template <typename Real>
struct Activated {
  Real value;
  Real slope;
};

struct StandardMath {
  template <typename Real>
  static PERCEPTILE_PORTABLE Real tanh(Real z) {
    return std::tanh(z);
  }
  template <typename Real>
  static PERCEPTILE_PORTABLE Real sigmoid(Real z) {
    return 1 / (1 + std::exp(-z));
  }
};

/// Kernels that round to 16 bits anyway pass a cheaper `Math`.
template <typename Math = StandardMath, typename Real>
PERCEPTILE_PORTABLE Activated<Real> activate(Activation activation, Real z) {
  switch (activation) {
    case Activation::scaled_tanh: {
      const Real t = Math::tanh(Real(scaled_tanh_steepness) * z);
      return {Real(scaled_tanh_height) * t, Real(scaled_tanh_height * scaled_tanh_steepness) * (1 - t * t)};
    }
    case Activation::tanh: {
      const Real t = Math::tanh(z);
      return {t, 1 - t * t};
    }
    case Activation::relu:  // written so that NaN comes through, and a diverged run is seen to be one
      return {z < 0 ? Real(0) : z, z > 0 ? Real(1) : Real(0)};
    case Activation::silu: {
      const Real s = Math::sigmoid(z);
      return {z * s, s * (1 + z * (1 - s))};
    }
    case Activation::identity:
      break;
  }
  return {z, Real(1)};
}

/// Whether a unit's output is enough to give its slope.
PERCEPTILE_PORTABLE bool output_gives_slope(Activation activation) {
  return activation == Activation::scaled_tanh || activation == Activation::tanh ||
         activation == Activation::relu;
}

/// `saved` is the unit's output if that gives the slope, and else the slope itself.
template <typename Real>
PERCEPTILE_PORTABLE Real slope_from_saved(Activation activation, Real saved) {
  if (!output_gives_slope(activation)) return saved;
  if (activation == Activation::relu) return saved > 0 ? Real(1) : Real(0);
  const bool scaled = activation == Activation::scaled_tanh;
  return (scaled ? Real(scaled_tanh_height * scaled_tanh_steepness) : Real(1)) -
         (scaled ? Real(scaled_tanh_steepness / scaled_tanh_height) : Real(1)) * saved * saved;
}

/// Calls `body` with `activation` as a compile-time constant, which takes the choice out of a loop.
template <typename Body>
PERCEPTILE_PORTABLE void with_constant(Activation activation, Body body) {
  using enum Activation;
  if (activation == scaled_tanh) return body(std::integral_constant<Activation, scaled_tanh>{});
  if (activation == silu) return body(std::integral_constant<Activation, silu>{});
  if (activation == relu) return body(std::integral_constant<Activation, relu>{});
  if (activation == tanh) return body(std::integral_constant<Activation, tanh>{});
  body(std::integral_constant<Activation, identity>{});
}

template <typename Real>
void activation_forward(std::int64_t count, Activation activation, const Real* z, Real* output) {
  for (std::int64_t i = 0; i < count; ++i) output[i] = activate(activation, z[i]).value;
}

/// Turns the gradient with respect to a unit's output into its delta, the gradient with respect to z.
template <typename Real>
void activation_backward(std::int64_t count, Activation activation, const Real* z, const Real* gradient,
                         Real* delta) {
  for (std::int64_t i = 0; i < count; ++i) delta[i] = gradient[i] * activate(activation, z[i]).slope;
}

}  // namespace perceptile::reference
