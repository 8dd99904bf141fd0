// The one table of activations. To add one, give it a value in `perceptile_activation` and in `Activation`,
// and here a `Formula` and a case in `activate`. Every engine, the testbed and the stored formats take it
// from there, and a value without a formula does not compile.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <numbers>
#include <string_view>
#include <type_traits>
#include <utility>

#include "perceptile/kernel_abi.h"
#include "perceptile/network.hpp"
#include "reference/portable.hpp"

namespace perceptile::reference {

template <typename Real>
struct Activated {
  Real value;
  Real slope;
};

/// The functions that formulas are made of. An engine may pass cheaper ones.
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

/// An honest kernel may compute tanh and the sigmoid from each other or from exp, so its errors do not shrink
/// where the result does. They are relative to the result's size plus `constant` + `per_z` * |z|.
struct ErrorFloor {
  double constant = 0;
  double per_z = 0;
};

struct ActivationInfo {
  Activation id;
  perceptile_activation abi;
  std::string_view name;
  bool piecewise_linear = false;  ///< small integers give exact results
  bool kinked = false;            ///< its slope jumps, so rounding alone can change an update by a lot
  bool nonzero_at_zero = false;   ///< the units that only pad a layer must then be silenced
  ErrorFloor value_floor{};
  ErrorFloor slope_floor{};
};

/// Each has `info`, and `at<Math>(z)` for the unit's summed input z. With `slope_from_output`, `sweep` stores
/// no slopes.
template <Activation Id>
struct Formula;

template <>
struct Formula<Activation::identity> {
  static constexpr ActivationInfo info{
      .id = Activation::identity, .abi = PERCEPTILE_IDENTITY, .name = "identity", .piecewise_linear = true};

  template <typename Math, typename Real>
  static PERCEPTILE_PORTABLE Activated<Real> at(Real z) {
    return {z, Real(1)};
  }
};

template <>
struct Formula<Activation::scaled_tanh> {
  static constexpr ActivationInfo info{.id = Activation::scaled_tanh,
                                       .abi = PERCEPTILE_SCALED_TANH,
                                       .name = "scaled-tanh",
                                       .value_floor = {1},
                                       .slope_floor = {2}};
  static constexpr double height = 1.7159;
  static constexpr double steepness = 0.6666;

  template <typename Math, typename Real>
  static PERCEPTILE_PORTABLE Activated<Real> at(Real z) {
    const Real t = Math::tanh(Real(steepness) * z);
    return {Real(height) * t, Real(height * steepness) * (1 - t * t)};
  }
  template <typename Real>
  static PERCEPTILE_PORTABLE Real slope_from_output(Real output) {
    return Real(height * steepness) - Real(steepness / height) * output * output;
  }
};

template <>
struct Formula<Activation::tanh> {
  static constexpr ActivationInfo info{
      .id = Activation::tanh, .abi = PERCEPTILE_TANH, .name = "tanh", .value_floor = {1}, .slope_floor = {2}};

  template <typename Math, typename Real>
  static PERCEPTILE_PORTABLE Activated<Real> at(Real z) {
    const Real t = Math::tanh(z);
    return {t, slope_from_output(t)};
  }
  template <typename Real>
  static PERCEPTILE_PORTABLE Real slope_from_output(Real output) {
    return 1 - output * output;
  }
};

template <>
struct Formula<Activation::relu> {
  static constexpr ActivationInfo info{.id = Activation::relu,
                                       .abi = PERCEPTILE_RELU,
                                       .name = "relu",
                                       .piecewise_linear = true,
                                       .kinked = true};

  /// NaN comes through, so that a diverged run is seen to be one.
  template <typename Math, typename Real>
  static PERCEPTILE_PORTABLE Activated<Real> at(Real z) {
    return {z < 0 ? Real(0) : z, slope_from_output(z)};
  }
  template <typename Real>
  static PERCEPTILE_PORTABLE Real slope_from_output(Real output) {
    return output > 0 ? Real(1) : Real(0);
  }
};

template <>
struct Formula<Activation::silu> {
  static constexpr ActivationInfo info{.id = Activation::silu,
                                       .abi = PERCEPTILE_SILU,
                                       .name = "silu",
                                       .value_floor = {0, 1},
                                       .slope_floor = {1, 1}};

  template <typename Math, typename Real>
  static PERCEPTILE_PORTABLE Activated<Real> at(Real z) {
    const Real s = Math::sigmoid(z);
    return {z * s, s * (1 + z * (1 - s))};
  }
};

template <typename Math>
struct Gelu {
  template <typename Real>
  static PERCEPTILE_PORTABLE Activated<Real> at(Real z) {
    // erfc neither vectorises nor fits an epilogue. The sigmoid of this minimax odd polynomial gives the
    // value to 1e-7 and the slope to 4e-7. Past the clamp the sigmoid is within 2e-8 of 0 or 1.
    constexpr Real terms[] = {1.59576899F,     0.0726678226F,    -6.590945e-05F, -0.000110555906F,
                              7.94622966e-06F, -2.67293942e-07F, 3.61873124e-09F};
    const Real square = z * z < 30 ? z * z : 30;
    Real factor = 0;
    Real derivative = 0;
    for (int k = 6; k >= 0; --k) {
      factor = factor * square + terms[k];
      derivative = derivative * square + Real(2 * k + 1) * terms[k];
    }
    const Real s = Math::sigmoid(z * factor);
    return {z * s, s + s * (1 - s) * z * derivative};
  }
};

template <>
struct Gelu<StandardMath> {
  template <typename Real>
  static PERCEPTILE_PORTABLE Activated<Real> at(Real z) {
    const Real below = std::erfc(z * Real(-std::numbers::sqrt2 / 2)) / 2;
    const Real density = Real(std::numbers::inv_sqrtpi / std::numbers::sqrt2) * std::exp(-z * z / 2);
    return {z * below, below + z * density};
  }
};

template <>
struct Formula<Activation::gelu> {
  static constexpr ActivationInfo info{.id = Activation::gelu,
                                       .abi = PERCEPTILE_GELU,
                                       .name = "gelu",
                                       .value_floor = {0, 1},
                                       .slope_floor = {1, 1}};

  template <typename Math, typename Real>
  static PERCEPTILE_PORTABLE Activated<Real> at(Real z) {
    return Gelu<Math>::at(z);
  }
};

template <>
struct Formula<Activation::sigmoid> {
  static constexpr ActivationInfo info{.id = Activation::sigmoid,
                                       .abi = PERCEPTILE_SIGMOID,
                                       .name = "sigmoid",
                                       .nonzero_at_zero = true,
                                       .value_floor = {1},
                                       .slope_floor = {1}};

  /// Near 1 a 16-bit output has lost the digits of the slope, so `sweep` stores that.
  template <typename Math, typename Real>
  static PERCEPTILE_PORTABLE Activated<Real> at(Real z) {
    const Real s = Math::sigmoid(z);
    return {s, s * (1 - s)};
  }
};

/// In the order of their values.
inline constexpr auto activations = []<std::size_t... Index>(std::index_sequence<Index...>) {
  static_assert(((Formula<Activation{Index}>::info.id == Activation{Index} &&
                  Formula<Activation{Index}>::info.abi == Index) &&
                 ...));
  return std::array{Formula<Activation{Index}>::info...};
}(std::make_index_sequence<PERCEPTILE_ACTIVATION_COUNT>());

constexpr const ActivationInfo& info_of(Activation activation) {
  return activations.at(static_cast<std::size_t>(activation));
}

/// The presets' activations. A fused kernel has a copy of its epilogue for each activation, and keeps the
/// copies of these close to its loop, where the instruction cache holds them.
template <Activation Id>
inline constexpr bool is_usual =
    Id == Activation::silu || Id == Activation::scaled_tanh || Id == Activation::relu;

/// Calls `body` with `activation` as a compile-time constant, which takes the choice out of a loop. Callers
/// refuse a value that is not in the table long before this.
template <bool Usual = true, int Index = PERCEPTILE_ACTIVATION_COUNT - 1, typename Body>
PERCEPTILE_PORTABLE void with_constant(Activation activation, const Body& body) {
  if constexpr (Index >= 0) {
    if constexpr (is_usual<Activation{Index}> == Usual) {
      if (__builtin_expect(activation == Activation{Index}, Usual))
        return body(std::integral_constant<Activation, Activation{Index}>{});
    }
    with_constant<Usual, Index - 1>(activation, body);
  } else if constexpr (Usual) {
    with_constant<false>(activation, body);
  } else {
#ifdef __CUDA_ARCH__
    __trap();
#else
    std::abort();
#endif
  }
}

// A plain switch, which the translator can read. A missing case does not compile.
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wswitch"
/// A value that is not in the table gives NaN.
template <typename Math = StandardMath, typename Real>
PERCEPTILE_PORTABLE Activated<Real> activate(Activation activation, Real z) {
  switch (activation) {
    case Activation::identity:
      return Formula<Activation::identity>::at<Math>(z);
    case Activation::scaled_tanh:
      return Formula<Activation::scaled_tanh>::at<Math>(z);
    case Activation::tanh:
      return Formula<Activation::tanh>::at<Math>(z);
    case Activation::relu:
      return Formula<Activation::relu>::at<Math>(z);
    case Activation::silu:
      return Formula<Activation::silu>::at<Math>(z);
    case Activation::gelu:
      return Formula<Activation::gelu>::at<Math>(z);
    case Activation::sigmoid:
      return Formula<Activation::sigmoid>::at<Math>(z);
  }
  return {Real(NAN), Real(NAN)};
}
#pragma GCC diagnostic pop

template <Activation Id>
constexpr bool is_nonzero_at_zero = Formula<Id>::info.nonzero_at_zero;

template <Activation Id>
constexpr bool has_slope_from_output = requires { Formula<Id>::slope_from_output(0.0F); };

/// Whether a unit's output is enough to give its slope.
template <int Index = 0>
PERCEPTILE_PORTABLE bool output_gives_slope(Activation activation) {
  if constexpr (Index < PERCEPTILE_ACTIVATION_COUNT) {
    return activation == Activation{Index} ? has_slope_from_output<Activation{Index}>
                                           : output_gives_slope<Index + 1>(activation);
  } else {
    return false;
  }
}

/// `saved` is the unit's output if that gives the slope, and else the slope itself.
template <int Index = 0, typename Real>
PERCEPTILE_PORTABLE Real slope_from_saved(Activation activation, Real saved) {
  if constexpr (Index == PERCEPTILE_ACTIVATION_COUNT) {
    return saved;
  } else if constexpr (has_slope_from_output<Activation{Index}>) {
    return activation == Activation{Index} ? Formula<Activation{Index}>::slope_from_output(saved)
                                           : slope_from_saved<Index + 1>(activation, saved);
  } else {
    return slope_from_saved<Index + 1>(activation, saved);
  }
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
