// How far an honest kernel can be from the oracle. docs/reference/testbed.md gives the reasons and the
// calibration.
#pragma once

#include <algorithm>
#include <cmath>

#include "reference/activation.hpp"
#include "testbed/operation/operation.hpp"

namespace perceptile::testbed::bounds {

constexpr double fp32_roundoff = 0x1p-24;
/// A kernel may flush subnormal numbers.
constexpr double min_unit = 0x1p-126;

/// The error of a sum whose terms do not cancel, in roundoffs of the sum. When terms repeat, their errors all
/// lean one way.
inline double growth_of(std::int64_t depth, bool repeats) {
  const auto terms = static_cast<double>(depth);
  return std::max(std::sqrt(terms), repeats ? terms / 4 : 0);
}

/// For sums of `depth` terms, in units of 2^-24 times the sum of their sizes. Tensor cores truncate, so their
/// errors always lean one way.
inline Budget of_sums(const Problem& problem, std::int64_t depth) {
  const auto terms = static_cast<double>(depth);
  const bool cancels = problem.source.values == Values::both_signs;
  const bool repeats = problem.source.values == Values::uneven || problem.source.values == Values::training;
  const double growth = cancels ? 0 : growth_of(depth, repeats);
  const Budget rounding{std::max(16.0, 3 * growth), std::max(2.0, growth)};
  if (problem.precision.arithmetic == Type::fp32) return rounding;
  const double truncation = cancels ? std::sqrt(terms) / 4 : terms / 8;
  return {rounding.largest + 4 * truncation, rounding.rms + truncation};
}

/// The relative error of a function such as exp or tanh, fast intrinsics included.
inline double function_unit(const Problem& problem) {
  return std::max(2 * fp32_roundoff, roundoff_of(problem.precision.arithmetic) / 4);
}

/// A result that is computed in fp32 or better and then stored. `exact` means that only storing rounds it.
inline Expected stored(const Tensor& result, double value, double unit, bool exact = false) {
  if (exact) return {rounded(result.type, static_cast<float>(value)), 0, 0};
  return {value, unit + min_unit, half_ulp(result.type, value)};
}

/// An activation's value and slope, and the sizes that their errors are relative to. tanh and the sigmoid may
/// be computed from each other or from exp, so errors do not shrink where they do.
struct Unit {
  double value, slope;
  double value_size, slope_size;
};

inline Unit activated(std::int32_t kind, double z) {
  const Activation activation{kind};
  const auto [value, slope] = reference::activate(activation, z);
  const bool is_tanh = activation == Activation::tanh || activation == Activation::scaled_tanh;
  const bool is_silu = activation == Activation::silu;
  return {value, slope,
          std::abs(value) + std::abs(z * slope) +
              (is_tanh   ? 1
               : is_silu ? std::abs(z)
                         : 0),
          std::abs(slope) + (is_tanh   ? 2
                             : is_silu ? 1 + std::abs(z)
                                       : 0)};
}

inline bool is_exact(const Problem& problem) {
  const std::int32_t activation = problem.source.dims.activation;
  return problem.source.values == Values::integers &&
         (activation == PERCEPTILE_IDENTITY || activation == PERCEPTILE_RELU);
}

}  // namespace perceptile::testbed::bounds
