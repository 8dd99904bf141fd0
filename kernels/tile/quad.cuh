// Four neighbouring elements of a row, as fp32 in registers whatever their type in memory. Epilogues and
// elementwise kernels work in these.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "tile/global.hpp"

namespace perceptile::tile {

template <typename T>
struct alignas(4 * sizeof(T)) Quad {
  T values[4];

  __device__ T& operator[](int i) { return values[i]; }
  __device__ const T& operator[](int i) const { return values[i]; }
};

__device__ inline void operator+=(Quad<float>& sums, const Quad<float>& added) {
  for (int i = 0; i < 4; ++i) sums[i] += added[i];
}

template <typename T>
__device__ Quad<float> widen(Quad<T> quad) {
  return {{static_cast<float>(quad[0]), static_cast<float>(quad[1]), static_cast<float>(quad[2]),
           static_cast<float>(quad[3])}};
}

/// Rounds to nearest, two values to an instruction.
template <typename T>
__device__ Quad<T> narrow(Quad<float> quad) {
  if constexpr (std::is_same_v<T, float>) {
    return quad;
  } else {
    const auto round = [](float low, float high) {
      if constexpr (std::is_same_v<T, __half>) {
        return __floats2half2_rn(low, high);
      } else {
        return __floats2bfloat162_rn(low, high);
      }
    };
    const auto low = round(quad[0], quad[1]);
    const auto high = round(quad[2], quad[3]);
    return {{low.x, low.y, high.x, high.y}};
  }
}

/// The built-in vector that moves a quad in one instruction. The 16-bit types would be copied one by one.
template <typename T>
using QuadBits = std::conditional_t<sizeof(T) == 4, float4, uint2>;

template <typename T>
__device__ Quad<T> from_bits(QuadBits<T> bits) {
  Quad<T> quad;
  memcpy(static_cast<void*>(&quad), &bits, sizeof bits);
  return quad;
}

/// `address` must be aligned to the quad.
template <typename T>
__device__ Quad<T> load_quad(const T* address) {
  return from_bits<T>(*reinterpret_cast<const QuadBits<T>*>(address));
}

template <typename T>
__device__ QuadBits<T> to_bits(Quad<float> values) {
  const Quad<T> quad = narrow<T>(values);
  QuadBits<T> bits;
  memcpy(&bits, static_cast<const void*>(&quad), sizeof bits);
  return bits;
}

/// Two values of a 16-bit type in one word.
template <typename T>
__device__ std::uint32_t pack(float low, float high) {
  return to_bits<T>({{low, high, 0, 0}}).x;
}

/// The two fp16 values of a word.
__device__ inline float2 unpack(std::uint32_t word) {
  const Quad<__half> halves = from_bits<__half>({word, 0});
  return {__half2float(halves[0]), __half2float(halves[1])};
}

/// Of eight 16-bit values. An exponent of all ones, plus one, carries into the sign.
template <typename T = __half>
__device__ bool all_finite(uint4 words) {
  constexpr std::uint32_t one = std::is_same_v<T, __half> ? 0x04000400U : 0x00800080U;
  const auto carry = [](std::uint32_t word) { return (word & (0x80008000U - one)) + one; };
  return ((carry(words.x) | carry(words.y) | carry(words.z) | carry(words.w)) & 0x80008000U) == 0;
}

template <typename T>
__device__ void store_quad(T* address, Quad<float> values) {
  *reinterpret_cast<QuadBits<T>*>(address) = to_bits<T>(values);
}

/// For data that passes through once: it is the first to leave L2, which keeps the operands there.
__device__ inline Quad<float> load_streaming(const float* address) {
  const float4 bits = __ldcs(reinterpret_cast<const float4*>(address));
  return {{bits.x, bits.y, bits.z, bits.w}};
}

__device__ inline void store_streaming(float* address, Quad<float> quad) {
  __stcs(reinterpret_cast<float4*>(address), make_float4(quad[0], quad[1], quad[2], quad[3]));
}

/// Whether the quads at `col`, a multiple of 4, are aligned and end within their rows.
template <typename T>
__device__ bool whole_quad(const Global<T>& matrix, int col) {
  return matrix.cols - col >= 4 && matrix.aligned(4 * sizeof(T));
}

/// For any alignment, and `col` a multiple of 4. What lies past the row's end reads as zero.
template <typename T>
__device__ Quad<float> load_ragged(const Global<T>& matrix, int row, int col) {
  const T* address = matrix.at(row, col);
  if (whole_quad(matrix, col)) return widen(load_quad(address));
  Quad<float> quad;
#pragma unroll
  for (int i = 0; i < 4; ++i) quad[i] = i < matrix.cols - col ? static_cast<float>(address[i]) : 0.0F;
  return quad;
}

/// For any alignment, and `col` a multiple of 4. Nothing is written past the row's end.
template <typename T>
__device__ void store_ragged(const Global<T>& matrix, int row, int col, Quad<float> quad) {
  T* address = matrix.at(row, col);
  if (whole_quad(matrix, col)) return store_quad(address, quad);
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if (i < matrix.cols - col) address[i] = static_cast<T>(quad[i]);
  }
}

}  // namespace perceptile::tile
