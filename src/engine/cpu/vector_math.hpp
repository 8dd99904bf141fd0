#pragma once

#include <bit>
#include <cstdint>
#include <numbers>

namespace perceptile::cpu {

/// As accurate as the C library to a few units in the last place, but free of calls and branches, so that
/// loops over it vectorise. With the library's tanh a sixth of an on-line step would go here.
struct VectorMath {
  static constexpr float limit = 87;  ///< exp of up to this much either way is a normal number

  /// For x = n ln 2 + r.
  struct Reduced {
    float power;    ///< 2^n
    float expm1_r;  ///< exp(r) - 1
  };

  /// NaN comes through.
  static Reduced reduce(float x) {
    constexpr float rounder = 0x1.8p23F;     // adding it leaves the nearest integer in the low bits
    constexpr float ln2_high = 0x1.62ep-1F;  // short enough for its product with n to be exact
    constexpr auto ln2_low = static_cast<float>(std::numbers::ln2 - ln2_high);
    x = x < -limit ? -limit : x;
    x = x > limit ? limit : x;
    const float shifted = x * std::numbers::log2e_v<float> + rounder;
    const float n = shifted - rounder;
    const float r = x - n * ln2_high - n * ln2_low;
    const float tail =
        1.0F / 2 + r * (1.0F / 6 + r * (1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720 + r * (1.0F / 5040)))));
    const auto power = std::bit_cast<float>((std::bit_cast<std::uint32_t>(shifted) + 127) << 23U);
    return {power, r + r * r * tail};
  }

  static float exp(float x) {
    const auto [power, expm1_r] = reduce(x);
    return x < -limit ? 0 : power * expm1_r + power;
  }
  static float expm1(float x) {
    const auto [power, expm1_r] = reduce(x);
    return power * expm1_r + (power - 1);
  }

  static float tanh(float z) {
    const float e = expm1(2 * z);
    return e / (e + 2);
  }
  static float sigmoid(float z) { return z < -limit ? 0 : 1 / (2 + expm1(-z)); }
};

}  // namespace perceptile::cpu
