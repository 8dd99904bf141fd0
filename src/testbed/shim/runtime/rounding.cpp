// Arithmetic in a chosen rounding mode, and rounding to the 16-bit formats.
#include <algorithm>
#include <array>
#include <bit>
#include <cfenv>
#include <cmath>

#include "../include/perceptile_shim/engine.h"

namespace perceptile::shim {
namespace {

/// Volatile values keep the arithmetic between the two changes of mode.
template <typename Real, typename Compute>
Real in_mode(Rounding rounding, Compute compute) {
  constexpr std::array modes{FE_TONEAREST, FE_TOWARDZERO, FE_UPWARD, FE_DOWNWARD};
  std::fesetround(modes[static_cast<int>(rounding)]);
  const volatile Real result = compute();
  std::fesetround(FE_TONEAREST);
  return result;
}

template <typename Real>
Real compute_rounded(Arithmetic operation, Rounding rounding, Real a, Real b, Real c) {
  const volatile Real first = a;
  return in_mode<Real>(rounding, [&]() -> Real {
    if (operation == Arithmetic::add) return first + b;
    if (operation == Arithmetic::multiply) return first * b;
    if (operation == Arithmetic::divide) return first / b;
    return operation == Arithmetic::root ? std::sqrt(first) : std::fma(first, b, c);
  });
}

}  // namespace

float rounded(Arithmetic operation, Rounding rounding, float a, float b, float c) noexcept {
  return compute_rounded(operation, rounding, a, b, c);
}

double rounded(Arithmetic operation, Rounding rounding, double a, double b, double c) noexcept {
  return compute_rounded(operation, rounding, a, b, c);
}

float to_float(long double value, Rounding rounding) noexcept {
  const volatile long double exact = value;
  return in_mode<float>(rounding, [&] { return static_cast<float>(exact); });
}

double to_double(long double value, Rounding rounding) noexcept {
  const volatile long double exact = value;
  return in_mode<double>(rounding, [&] { return static_cast<double>(exact); });
}

std::uint16_t to_16_bits(double value, int fraction_bits, Rounding rounding) noexcept {
  if (std::isnan(value)) return 0x7fff;
  const int sign = std::signbit(value) ? 0x8000 : 0;
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const int infinity = (2 * bias + 1) << fraction_bits;
  if (std::isinf(value)) return sign | infinity;

  // In units of the last place; a carry out of the fraction raises the exponent, as it should.
  const double size = std::fabs(value);
  const int exponent = std::max(static_cast<int>(std::bit_cast<std::uint64_t>(size) >> 52U) - 1023, 1 - bias);
  const double units =
      size * std::bit_cast<double>(static_cast<std::uint64_t>(1023 + fraction_bits - exponent) << 52U);
  const bool nearest = rounding == Rounding::rn;
  const bool away = rounding == (sign != 0 ? Rounding::rd : Rounding::ru);
  const double whole = nearest ? std::rint(units) : away ? std::ceil(units) : std::floor(units);
  const int bits = ((exponent + bias - 1) << fraction_bits) + static_cast<int>(whole);
  return sign | std::min(bits, nearest || away ? infinity : infinity - 1);
}

}  // namespace perceptile::shim
