#include "engine/cpu/activate.hpp"

#include <bit>
#include <cstdint>
#include <numbers>

#include "reference/activation.hpp"

namespace perceptile::cpu {
namespace {

/// As accurate as the C library to a few units in the last place, but free of calls and branches, so that
/// loops over it vectorise. With the library's tanh a sixth of an on-line step would go here.
struct VectorMath {
  static constexpr float limit = 87;  ///< exp of up to this much either way is a normal number

  /// exp(x) - 1 as 2^n (exp(r) - 1) + (2^n - 1), where x = n ln 2 + r. NaN comes through.
  static float expm1(float x) {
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
    return power * (r + r * r * tail) + (power - 1);
  }

  static float tanh(float z) {
    const float e = expm1(2 * z);
    return e / (e + 2);
  }
  static float sigmoid(float z) { return z < -limit ? 0 : 1 / (2 + expm1(-z)); }
};

template <Activation Kind>
void activate_as(InstructionSet set, Index count, const float* z, float* value, float* slope) {
  vectorised(set, [=](auto /*lanes*/) {
#pragma omp simd
    for (Index i = 0; i < count; ++i) {
      const float sum = z[i];
      value[i] = reference::activate<VectorMath>(Kind, sum).value;
      slope[i] = reference::activate<VectorMath>(Kind, sum).slope;
    }
  });
}

}  // namespace

void activate(InstructionSet set, Activation activation, Index count, const float* z, float* value,
              float* slope) {
  reference::with_constant(activation, [&](auto kind) { activate_as<kind()>(set, count, z, value, slope); });
}

void activate(InstructionSet set, Activation activation, Index count, float* z) {
  reference::with_constant(activation, [&](auto kind) {
    vectorised(set, [=](auto /*lanes*/) {
#pragma omp simd
      for (Index i = 0; i < count; ++i) z[i] = reference::activate<VectorMath>(kind, z[i]).value;
    });
  });
}

}  // namespace perceptile::cpu
