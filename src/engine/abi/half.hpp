// The 16-bit storage types on the host, where there may be no CUDA headers. Rounding is to nearest even.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace perceptile::abi {

inline std::uint16_t to_bf16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return std::isnan(value) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

inline float from_bf16(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

inline std::uint16_t to_fp16(float value) {
  if (std::isnan(value)) return 0x7fff;
  const float size = std::min(std::abs(value), 65536.0F);  // which comes out as infinity
  constexpr std::uint32_t min_exponent = 127 - 14;         // subnormal numbers share its spacing
  const std::uint32_t exponent = std::max(std::bit_cast<std::uint32_t>(size) >> 23, min_exponent);
  // Adding a power of two whose last place is that of the result leaves the rounded digits in the low bits.
  const std::uint32_t rounder = (exponent + 13) << 23;
  const std::uint32_t digits = std::bit_cast<std::uint32_t>(size + std::bit_cast<float>(rounder)) - rounder;
  return (std::signbit(value) ? 0x8000 : 0) + ((exponent - min_exponent) << 10) + digits;
}

inline float from_fp16(std::uint16_t bits) {
  const std::uint32_t rest = bits & 0x7fffU;
  const std::uint32_t bias = rest >= 0x7c00 ? 255 - 31 : 127 - 15;
  const float size =
      rest < 0x400 ? static_cast<float>(rest) * 0x1p-24F : std::bit_cast<float>((rest << 13) + (bias << 23));
  return bits == rest ? size : -size;
}

}  // namespace perceptile::abi
