// CUDA's vector types, with its alignments.
#pragma once

// NOLINTBEGIN(readability-identifier-naming,bugprone-macro-parentheses): the names are CUDA's
#define PERCEPTILE_SHIM_VECTORS(NAME, T)                                        \
  struct NAME##1 { T x; };                                                      \
  struct alignas(2 * sizeof(T)) NAME##2 { T x, y; };                            \
  struct NAME##3 { T x, y, z; };                                                \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) NAME##4 { T x, y, z, w; }; \
  constexpr NAME##1 make_##NAME##1(T x) { return {x}; }                         \
  constexpr NAME##2 make_##NAME##2(T x, T y) { return {x, y}; }                 \
  constexpr NAME##3 make_##NAME##3(T x, T y, T z) { return {x, y, z}; }         \
  constexpr NAME##4 make_##NAME##4(T x, T y, T z, T w) { return {x, y, z, w}; }
PERCEPTILE_SHIM_VECTORS(char, signed char)
PERCEPTILE_SHIM_VECTORS(uchar, unsigned char)
PERCEPTILE_SHIM_VECTORS(short, short)
PERCEPTILE_SHIM_VECTORS(ushort, unsigned short)
PERCEPTILE_SHIM_VECTORS(int, int)
PERCEPTILE_SHIM_VECTORS(uint, unsigned)
PERCEPTILE_SHIM_VECTORS(long, long)
PERCEPTILE_SHIM_VECTORS(ulong, unsigned long)
PERCEPTILE_SHIM_VECTORS(longlong, long long)
PERCEPTILE_SHIM_VECTORS(ulonglong, unsigned long long)
PERCEPTILE_SHIM_VECTORS(float, float)
PERCEPTILE_SHIM_VECTORS(double, double)

struct dim3 {
  unsigned x, y, z;

  constexpr dim3(unsigned width = 1, unsigned height = 1, unsigned depth = 1)
      : x(width), y(height), z(depth) {}
  constexpr dim3(uint3 size) : x(size.x), y(size.y), z(size.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};
// NOLINTEND(readability-identifier-naming,bugprone-macro-parentheses)
