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
  const Values values = problem.source.values;
  const bool cancels = values == Values::both_signs;
  const bool repeats = values == Values::uneven || values == Values::training || values == Values::constants;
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

/// An activation's value and slope, and the sizes that their errors are relative to.
struct Unit {
  double value, slope;
  double value_size, slope_size;
};

inline Unit activated(std::int32_t kind, double z) {
  const reference::ActivationInfo& activation = reference::info_of(Activation{kind});
  const auto [value, slope] = reference::activate(activation.id, z);
  const auto floor = [&](reference::ErrorFloor size) { return size.constant + size.per_z * std::abs(z); };
  return {.value = value,
          .slope = slope,
          .value_size = std::abs(value) + std::abs(z * slope) + floor(activation.value_floor),
          .slope_size = std::abs(slope) + floor(activation.slope_floor)};
}

inline bool is_exact(const Problem& problem) {
  return problem.source.values == Values::integers &&
         reference::info_of(Activation{problem.source.dims.activation}).piecewise_linear;
}

}  // namespace perceptile::testbed::bounds
