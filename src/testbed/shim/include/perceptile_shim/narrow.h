// fp16 and bf16, which differ only in where the exponent ends. Their functions are friends that are found
// through their arguments, so the compiler looks only at those that a file uses.
#pragma once

#include "prelude.h"

namespace perceptile::shim {

template <int FractionBits>
struct alignas(2) NarrowRaw {
  unsigned short x;
};

template <int FractionBits>
struct alignas(4) NarrowPairRaw {
  unsigned short x, y;
};

#define PERCEPTILE_SHIM_OPERATIONS(X) X(add, +) X(sub, -) X(mul, *) X(div, /)
#define PERCEPTILE_SHIM_COMPARISONS(X) X(eq, ==) X(ne, !=) X(lt, <) X(le, <=) X(gt, >) X(ge, >=)
// clang-format off
#define PERCEPTILE_SHIM_FUNCTIONS(X)                                                                \
  X(ceil, ceilf) X(floor, floorf) X(rint, rintf) X(trunc, truncf) X(sqrt, sqrtf) X(rsqrt, rsqrtf)   \
  X(rcp, __frcp_rn) X(exp, expf) X(exp2, exp2f) X(exp10, exp10f) X(log, logf) X(log2, log2f)        \
  X(log10, log10f) X(sin, sinf) X(cos, cosf) X(tanh, tanhf) X(tanh_approx, tanhf)
// clang-format on

template <int FractionBits>
struct Narrow {
  using Raw = NarrowRaw<FractionBits>;
  unsigned short bits;

  Narrow() = default;
  constexpr Narrow(Raw raw) : bits(raw.x) {}
  template <typename Number>
    requires std::is_arithmetic_v<Number>
  Narrow(Number value, Rounding mode = Rounding::rn) : bits(to_16_bits(value, FractionBits, mode)) {}

  operator Raw() const { return {bits}; }
  operator float() const { return widen(bits); }

  static float widen(unsigned bits) {
    if (FractionBits == 7) return __uint_as_float(bits << 16);
    const unsigned rest = (bits & 0x7fff) << 13;
    const float size = rest >= 0x7c00 << 13 ? __uint_as_float(rest | 0x7f800000)
                       : rest < 0x400 << 13 ? (bits & 0x3ff) * 0x1p-24F
                                            : __uint_as_float(rest + (112 << 23));
    return bits & 0x8000 ? -size : size;
  }

  // The operators are templates, or `half * float` would be ambiguous.
#define PERCEPTILE_SHIM_MEMBER(NAME, OP)                                                     \
  friend Narrow __h##NAME(Narrow a, Narrow b) { return double(a) OP double(b); }             \
  friend Narrow __h##NAME##_rn(Narrow a, Narrow b) { return __h##NAME(a, b); }               \
  friend Narrow __h##NAME##_sat(Narrow a, Narrow b) { return __saturatef(__h##NAME(a, b)); } \
  friend Narrow& operator OP## = (Narrow & a, Narrow b) { return a = __h##NAME(a, b); }      \
  template <typename T>                                                                      \
    requires std::is_same_v<T, Narrow>                                                       \
  friend Narrow operator OP(T a, T b) {                                                      \
    return __h##NAME(a, b);                                                                  \
  }
  PERCEPTILE_SHIM_OPERATIONS(PERCEPTILE_SHIM_MEMBER)
#undef PERCEPTILE_SHIM_MEMBER
#define PERCEPTILE_SHIM_MEMBER(NAME, OP)                                                         \
  friend bool __h##NAME(Narrow a, Narrow b) { return float(a) OP float(b) && a == a && b == b; } \
  friend bool __h##NAME##u(Narrow a, Narrow b) { return float(a) OP float(b) || a != a || b != b; }
  PERCEPTILE_SHIM_COMPARISONS(PERCEPTILE_SHIM_MEMBER)
#undef PERCEPTILE_SHIM_MEMBER
#define PERCEPTILE_SHIM_MEMBER(NAME, FUNCTION) \
  friend Narrow h##NAME(Narrow a) { return FUNCTION(a); }
  PERCEPTILE_SHIM_FUNCTIONS(PERCEPTILE_SHIM_MEMBER)
#undef PERCEPTILE_SHIM_MEMBER

  Narrow operator-() const { return -float(*this); }
  Narrow& operator++() { return *this += 1; }
  Narrow& operator--() { return *this -= 1; }
  Narrow operator++(int) { return std::exchange(*this, *this + Narrow(1)); }
  Narrow operator--(int) { return std::exchange(*this, *this - Narrow(1)); }
  friend Narrow __hneg(Narrow a) { return -a; }
  friend Narrow __habs(Narrow a) { return fabsf(a); }
  friend Narrow __hmin(Narrow a, Narrow b) { return fminf(a, b); }
  friend Narrow __hmax(Narrow a, Narrow b) { return fmaxf(a, b); }
  friend Narrow __hmin_nan(Narrow a, Narrow b) { return a < b || a != a ? a : b; }
  friend Narrow __hmax_nan(Narrow a, Narrow b) { return a > b || a != a ? a : b; }
  friend Narrow __hfma(Narrow a, Narrow b, Narrow c) { return double(a) * double(b) + double(c); }
  friend Narrow __hfma_sat(Narrow a, Narrow b, Narrow c) { return __saturatef(__hfma(a, b, c)); }
  friend Narrow __hfma_relu(Narrow a, Narrow b, Narrow c) { return __hmax_nan(__hfma(a, b, c), Narrow(0)); }
  friend bool __hisnan(Narrow a) { return a != a; }
  friend int __hisinf(Narrow a) { return __builtin_isinf_sign(float(a)); }
};

template <int FractionBits>
struct alignas(4) NarrowPair {
  using One = Narrow<FractionBits>;
  using Pair = NarrowPair;
  using Raw = NarrowPairRaw<FractionBits>;
  One x, y;

  NarrowPair() = default;
  constexpr NarrowPair(One low, One high) : x(low), y(high) {}
  constexpr NarrowPair(Raw raw) : x(typename One::Raw{raw.x}), y(typename One::Raw{raw.y}) {}
  operator Raw() const { return {x.bits, y.bits}; }

#define PERCEPTILE_SHIM_MEMBER(NAME, OP)                                       \
  friend Pair operator OP(Pair a, Pair b) { return {a.x OP b.x, a.y OP b.y}; } \
  friend Pair& operator OP## = (Pair & a, Pair b) { return a = a OP b; }       \
  friend Pair __h##NAME##2(Pair a, Pair b) { return a OP b; }                  \
  friend Pair __h##NAME##2_rn(Pair a, Pair b) { return a OP b; }               \
  friend Pair __h##NAME##2_sat(Pair a, Pair b) {                               \
    return {__h##NAME##_sat(a.x, b.x), __h##NAME##_sat(a.y, b.y)};             \
  }
  PERCEPTILE_SHIM_OPERATIONS(PERCEPTILE_SHIM_MEMBER)
#undef PERCEPTILE_SHIM_MEMBER
#define PERCEPTILE_SHIM_MEMBER(NAME, OP)                                                           \
  friend Pair __h##NAME##2(Pair a, Pair b) { return {__h##NAME(a.x, b.x), __h##NAME(a.y, b.y)}; }  \
  friend bool __hb##NAME##2(Pair a, Pair b) { return __h##NAME(a.x, b.x) && __h##NAME(a.y, b.y); } \
  friend bool operator OP(Pair a, Pair b) { return a.x OP b.x && a.y OP b.y; }
  PERCEPTILE_SHIM_COMPARISONS(PERCEPTILE_SHIM_MEMBER)
#undef PERCEPTILE_SHIM_MEMBER
#define PERCEPTILE_SHIM_MEMBER(NAME, FUNCTION) \
  friend Pair h2##NAME(Pair a) { return {h##NAME(a.x), h##NAME(a.y)}; }
  PERCEPTILE_SHIM_FUNCTIONS(PERCEPTILE_SHIM_MEMBER)
#undef PERCEPTILE_SHIM_MEMBER

  Pair operator-() const { return {-x, -y}; }
  friend Pair __h2div(Pair a, Pair b) { return a / b; }
  friend Pair __hneg2(Pair a) { return -a; }
  friend Pair __habs2(Pair a) { return {__habs(a.x), __habs(a.y)}; }
  friend Pair __hmin2(Pair a, Pair b) { return {__hmin(a.x, b.x), __hmin(a.y, b.y)}; }
  friend Pair __hmax2(Pair a, Pair b) { return {__hmax(a.x, b.x), __hmax(a.y, b.y)}; }
  friend Pair __hfma2(Pair a, Pair b, Pair c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; }
  friend Pair __hfma2_relu(Pair a, Pair b, Pair c) {
    return {__hfma_relu(a.x, b.x, c.x), __hfma_relu(a.y, b.y, c.y)};
  }
  friend Pair __hisnan2(Pair a) { return {__hisnan(a.x), __hisnan(a.y)}; }
  friend float __low2float(Pair a) { return a.x; }
  friend float __high2float(Pair a) { return a.y; }
  friend Pair __lowhigh2highlow(Pair a) { return {a.y, a.x}; }
};

}  // namespace perceptile::shim

#define PERCEPTILE_SHIM_NARROW_INTEGER(T, NAME, INTEGER, INTEGER_NAME, MODE)               \
  inline T __##INTEGER_NAME##2##NAME##_##MODE(INTEGER value) {                             \
    return {value, perceptile::shim::Rounding::MODE};                                      \
  }                                                                                        \
  inline INTEGER __##NAME##2##INTEGER_NAME##_##MODE(T value) {                             \
    return perceptile::shim::to_integer<INTEGER>(value, perceptile::shim::Rounding::MODE); \
  }
#define PERCEPTILE_SHIM_NARROW_MODE(T, NAME, MODE)                                                    \
  inline T __float2##NAME##_##MODE(float value) { return {value, perceptile::shim::Rounding::MODE}; } \
  PERCEPTILE_SHIM_NARROW_INTEGER(T, NAME, short, short, MODE)                                         \
  PERCEPTILE_SHIM_NARROW_INTEGER(T, NAME, int, int, MODE)                                             \
  PERCEPTILE_SHIM_NARROW_INTEGER(T, NAME, unsigned, uint, MODE)                                       \
  PERCEPTILE_SHIM_NARROW_INTEGER(T, NAME, long long, ll, MODE)

/// The conversions, whose names hold the format's.
#define PERCEPTILE_SHIM_NARROW(T, PAIR, NAME)                                      \
  PERCEPTILE_SHIM_NARROW_MODE(T, NAME, rn)                                         \
  PERCEPTILE_SHIM_NARROW_MODE(T, NAME, rz)                                         \
  PERCEPTILE_SHIM_NARROW_MODE(T, NAME, ru)                                         \
  PERCEPTILE_SHIM_NARROW_MODE(T, NAME, rd)                                         \
  inline T __float2##NAME(float value) { return value; }                           \
  inline T __double2##NAME(double value) { return value; }                         \
  inline float __##NAME##2float(T value) { return value; }                         \
  inline short __##NAME##_as_short(T value) { return value.bits; }                 \
  inline unsigned short __##NAME##_as_ushort(T value) { return value.bits; }       \
  inline T __short_as_##NAME(short bits) { return T::Raw{(unsigned short)bits}; }  \
  inline T __ushort_as_##NAME(unsigned short bits) { return T::Raw{bits}; }        \
  inline PAIR make_##NAME##2(T low, T high) { return {low, high}; }                \
  inline PAIR __halves2##NAME##2(T low, T high) { return {low, high}; }            \
  inline PAIR __##NAME##2##NAME##2(T value) { return {value, value}; }             \
  inline PAIR __float2##NAME##2_rn(float value) { return {value, value}; }         \
  inline PAIR __floats2##NAME##2_rn(float low, float high) { return {low, high}; } \
  inline PAIR __float22##NAME##2_rn(float2 pair) { return {pair.x, pair.y}; }      \
  inline float2 __##NAME##22float2(PAIR pair) { return {pair.x, pair.y}; }         \
  inline T __low2##NAME(PAIR pair) { return pair.x; }                              \
  inline T __high2##NAME(PAIR pair) { return pair.y; }                             \
  inline PAIR __low2##NAME##2(PAIR pair) { return {pair.x, pair.x}; }              \
  inline PAIR __high2##NAME##2(PAIR pair) { return {pair.y, pair.y}; }             \
  inline PAIR __lows2##NAME##2(PAIR a, PAIR b) { return {a.x, b.x}; }              \
  inline PAIR __highs2##NAME##2(PAIR a, PAIR b) { return {a.y, b.y}; }
