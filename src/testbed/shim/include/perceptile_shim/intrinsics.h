// CUDA's mathematics beyond <math.h>. The fast approximations are as exact here as the full functions.
#pragma once

#include <math.h>

#include <limits>
#include <type_traits>

#include "engine.h"

// glibc declares these names for itself.
#define __expf expf
#define __exp10f exp10f
#define __logf logf
#define __log2f log2f
#define __log10f log10f
#define __powf powf
#define __sinf sinf
#define __cosf cosf
#define __sincosf sincosf
#define __tanf tanf
#define __tanhf tanhf

namespace perceptile::shim {

/// Hides how a value was made, so that it is fused with nothing.
template <typename Real>
Real opaque(Real value) {
  __asm__("" : "+r"(value));
  return value;
}

template <Arithmetic Operation, Rounding Mode, typename Real>
Real compute(Real a, Real b = 0, Real c = 0) {
  if (Mode != Rounding::rn) return rounded(Operation, Mode, a, b, c);
  if (Operation == Arithmetic::add) return opaque(a) + opaque(b);
  if (Operation == Arithmetic::multiply) return opaque(a * b);
  if (Operation == Arithmetic::divide) return a / b;
  return Operation == Arithmetic::root ? std::sqrt(a) : std::fma(a, b, c);
}

/// Saturates, and makes 0 of NaN.
template <typename Integer>
Integer to_integer(double value, Rounding mode) {
  using Limits = std::numeric_limits<Integer>;
  const double whole = mode == Rounding::rn   ? rint(value)
                       : mode == Rounding::rz ? trunc(value)
                       : mode == Rounding::ru ? ceil(value)
                                              : floor(value);
  if (whole != whole) return 0;
  return whole <= Limits::min() ? Limits::min() : whole >= Limits::max() ? Limits::max() : Integer(whole);
}

template <typename A, typename B>
concept Numbers = requires(A a, B b) {
  requires !std::is_class_v<A> && !std::is_class_v<B>;
  a * b;
};

}  // namespace perceptile::shim

#define PERCEPTILE_SHIM_COMPUTE(OPERATION, MODE) \
  perceptile::shim::compute<perceptile::shim::Arithmetic::OPERATION, perceptile::shim::Rounding::MODE>
#define PERCEPTILE_SHIM_ARITHMETIC(T, LETTER, FMA, MODE)                                              \
  inline T __##LETTER##add_##MODE(T a, T b) { return PERCEPTILE_SHIM_COMPUTE(add, MODE)(a, b); }      \
  inline T __##LETTER##sub_##MODE(T a, T b) { return PERCEPTILE_SHIM_COMPUTE(add, MODE)(a, -b); }     \
  inline T __##LETTER##mul_##MODE(T a, T b) { return PERCEPTILE_SHIM_COMPUTE(multiply, MODE)(a, b); } \
  inline T __##LETTER##div_##MODE(T a, T b) { return PERCEPTILE_SHIM_COMPUTE(divide, MODE)(a, b); }   \
  inline T __##LETTER##rcp_##MODE(T a) { return PERCEPTILE_SHIM_COMPUTE(divide, MODE)(T(1), a); }     \
  inline T __##LETTER##sqrt_##MODE(T a) { return PERCEPTILE_SHIM_COMPUTE(root, MODE)(a); }            \
  inline T FMA##_##MODE(T a, T b, T c) { return PERCEPTILE_SHIM_COMPUTE(fused, MODE)(a, b, c); }
#define PERCEPTILE_SHIM_CONVERSIONS(T, NAME, MODE)                                   \
  inline T __float2##NAME##_##MODE(float value) {                                    \
    return perceptile::shim::to_integer<T>(value, perceptile::shim::Rounding::MODE); \
  }                                                                                  \
  inline T __double2##NAME##_##MODE(double value) {                                  \
    return perceptile::shim::to_integer<T>(value, perceptile::shim::Rounding::MODE); \
  }                                                                                  \
  inline float __##NAME##2float_##MODE(T value) {                                    \
    return perceptile::shim::to_float(value, perceptile::shim::Rounding::MODE);      \
  }                                                                                  \
  inline double __##NAME##2double_##MODE(T value) {                                  \
    return perceptile::shim::to_double(value, perceptile::shim::Rounding::MODE);     \
  }
#define PERCEPTILE_SHIM_MODE(MODE)                                                              \
  PERCEPTILE_SHIM_ARITHMETIC(float, f, __fmaf, MODE)                                            \
  PERCEPTILE_SHIM_ARITHMETIC(double, d, __fma, MODE)                                            \
  PERCEPTILE_SHIM_CONVERSIONS(int, int, MODE)                                                   \
  PERCEPTILE_SHIM_CONVERSIONS(unsigned, uint, MODE)                                             \
  PERCEPTILE_SHIM_CONVERSIONS(long long, ll, MODE)                                              \
  PERCEPTILE_SHIM_CONVERSIONS(unsigned long long, ull, MODE)                                    \
  inline float __fmaf_ieee_##MODE(float a, float b, float c) { return __fmaf_##MODE(a, b, c); } \
  inline float __double2float_##MODE(double value) {                                            \
    return perceptile::shim::to_float(value, perceptile::shim::Rounding::MODE);                 \
  }
PERCEPTILE_SHIM_MODE(rn)
PERCEPTILE_SHIM_MODE(rz)
PERCEPTILE_SHIM_MODE(ru)
PERCEPTILE_SHIM_MODE(rd)

// Newer C libraries declare some of these too.
extern "C" {
inline double rsqrt(double x) noexcept { return 1 / sqrt(x); }
inline float rsqrtf(float x) noexcept { return rsqrt(x); }
inline double sinpi(double x) noexcept { return sin(M_PI * remainder(x, 2.0)); }
inline double cospi(double x) noexcept { return cos(M_PI * remainder(x, 2.0)); }
inline float sinpif(float x) noexcept { return sinpi(x); }
inline float cospif(float x) noexcept { return cospi(x); }
}
inline float rsqrt(float x) { return rsqrtf(x); }
inline float __frsqrt_rn(float x) { return rsqrtf(x); }
inline float rcbrtf(float x) { return 1 / cbrt(double(x)); }
inline double normcdf(double x) { return erfc(-x * M_SQRT1_2) / 2; }
inline float normcdff(float x) { return normcdf(x); }
inline void sincospif(float x, float* sine, float* cosine) { *sine = sinpif(x), *cosine = cospif(x); }
inline float fdividef(float a, float b) { return a / b; }
inline float __fdividef(float a, float b) { return fabsf(b) > 0x1p126F ? a * (0 / b) : a / b; }
inline float __saturatef(float x) { return x > 0 ? (x < 1 ? x : 1) : 0; }

// As in CUDA, a NaN loses. These are less special than std::min and std::max, which win where both are seen.
template <typename A, typename B>
  requires perceptile::shim::Numbers<A, B>
constexpr auto min(A a, B b) -> decltype(a + b) {
  using T = decltype(a + b);
  return T(b) < T(a) || a != a ? T(b) : T(a);
}

template <typename A, typename B>
  requires perceptile::shim::Numbers<A, B>
constexpr auto max(A a, B b) -> decltype(a + b) {
  using T = decltype(a + b);
  return T(b) > T(a) || a != a ? T(b) : T(a);
}

inline unsigned umin(unsigned a, unsigned b) { return min(a, b); }
inline unsigned umax(unsigned a, unsigned b) { return max(a, b); }
inline long long llmin(long long a, long long b) { return min(a, b); }
inline long long llmax(long long a, long long b) { return max(a, b); }
inline unsigned long long ullmin(unsigned long long a, unsigned long long b) { return min(a, b); }
inline unsigned long long ullmax(unsigned long long a, unsigned long long b) { return max(a, b); }

inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
inline int __double2loint(double x) { return __double_as_longlong(x); }
inline double __hiloint2double(int high, int low) {
  return __longlong_as_double((long long)high << 32 | unsigned(low));
}

inline int __popc(unsigned x) {
  int count = 0;  // the builtin would import a function of libgcc
  for (; x != 0; x &= x - 1) ++count;
  return count;
}
inline int __popcll(unsigned long long x) { return __popc(x) + __popc(x >> 32); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
inline int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
inline unsigned __brev(unsigned x) {
  unsigned reversed = 0;
  for (int bit = 0; bit < 32; ++bit) reversed = reversed << 1 | (x >> bit & 1);
  return reversed;
}
inline unsigned long long __brevll(unsigned long long x) {
  return (unsigned long long)__brev(x) << 32 | __brev(x >> 32);
}
inline int __mul24(int a, int b) { return (a << 8 >> 8) * (b << 8 >> 8); }
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
inline int __mulhi(int a, int b) { return (long long)a * b >> 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline long long __mul64hi(long long a, long long b) { return (__int128)a * b >> 64; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return (unsigned __int128)a * b >> 64;
}
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return ((unsigned long long)high << 32 | low) << shift % 32 >> 32;
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return ((unsigned long long)high << 32 | low) >> shift % 32;
}
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  const unsigned long long bytes = (unsigned long long)high << 32 | low;
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) result |= (bytes >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  return result;
}
inline int __dp4a(int a, int b, int sum) {
  for (int bit = 0; bit < 32; bit += 8) sum += (signed char)(a >> bit) * (signed char)(b >> bit);
  return sum;
}
inline unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
  for (int bit = 0; bit < 32; bit += 8) sum += (a >> bit & 0xff) * (b >> bit & 0xff);
  return sum;
}
inline int __dp4a(char4 a, char4 b, int sum) { return sum + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }
inline unsigned __sad(int a, int b, unsigned sum) {
  return sum + (a > b ? unsigned(a) - b : unsigned(b) - a);
}
inline unsigned __usad(unsigned a, unsigned b, unsigned sum) { return sum + (a > b ? a - b : b - a); }
