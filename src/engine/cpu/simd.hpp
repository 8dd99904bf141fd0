// One binary for every x86-64: a loop is written once, compiled for each instruction set, and chosen at run
// time.
#pragma once

#include <cstdint>
#include <string>

namespace perceptile::cpu {

/// Each includes those before it. `baseline` is whatever the compiler targets by default.
enum class InstructionSet : std::uint8_t { baseline, avx2, avx512 };

InstructionSet best_instruction_set();
std::string name_of(InstructionSet set);

using Float4 [[gnu::vector_size(16)]] = float;
using Float8 [[gnu::vector_size(32)]] = float;
using Float16 [[gnu::vector_size(64)]] = float;

/// Names a register type without passing one, which functions of different targets could not agree how to do.
template <typename Register>
struct Lanes {
  using Vector = Register;
  static constexpr int count = sizeof(Vector) / sizeof(float);

  /// `values` must be aligned to the register's size.
  static Vector& at(void* values) { return *static_cast<Vector*>(values); }
  static const Vector& at(const void* values) { return *static_cast<const Vector*>(values); }
};

inline float sum_lanes(const Float4& v) { return (v[0] + v[2]) + (v[1] + v[3]); }
inline float sum_lanes(const Float8& v) {
  return sum_lanes(__builtin_shufflevector(v, v, 0, 1, 2, 3) + __builtin_shufflevector(v, v, 4, 5, 6, 7));
}
inline float sum_lanes(const Float16& v) {
  return sum_lanes(__builtin_shufflevector(v, v, 0, 1, 2, 3, 4, 5, 6, 7) +
                   __builtin_shufflevector(v, v, 8, 9, 10, 11, 12, 13, 14, 15));
}

// Only these wrappers carry a target, and `flatten` pulls the whole body into them. Compiling files with
// -mavx2 instead would let the linker hand an AVX2 copy of some inline function to a processor that lacks it.
#ifdef __x86_64__
template <typename Body>
[[gnu::target("avx512f,avx512dq,avx512bw,avx512vl,fma"), gnu::flatten]] void with_avx512(const Body& body) {
  body(Lanes<Float16>{});
}

template <typename Body>
[[gnu::target("avx2,fma"), gnu::flatten]] void with_avx2(const Body& body) {
  body(Lanes<Float8>{});
}
#endif

template <typename Body>
[[gnu::flatten]] void with_baseline(const Body& body) {
  body(Lanes<Float4>{});
}

/// Runs `body(Lanes<...>{})`, and all that it calls inline, as compiled for `set`.
template <typename Body>
void vectorised([[maybe_unused]] InstructionSet set, const Body& body) {
#ifdef __x86_64__
  if (set == InstructionSet::avx512) return with_avx512(body);
  if (set == InstructionSet::avx2) return with_avx2(body);
#endif
  with_baseline(body);
}

/// While it lives, this thread takes subnormal numbers for zero. A confident softmax yields them all the
/// time, and many processors spend over a hundred cycles on each.
class FlushSubnormals {
 public:
  FlushSubnormals();
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;
  ~FlushSubnormals();

 private:
  unsigned saved_;
};

/// Tells the processor that this thread is spinning.
inline void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

}  // namespace perceptile::cpu
