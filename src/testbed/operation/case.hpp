#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>

#include "perceptile/kernel_abi.h"

namespace perceptile::testbed {

struct Operation;

enum class Values : std::uint8_t {
  integers,    ///< small, so that a linear operation is exact in any order
  both_signs,  ///< uniform, with every digit that the kernel's types hold
  positive,
  sparse,      ///< mostly zeros, and most rows wholly so
  saturating,  ///< far out on the activations' flat ends, where exp overflows
  tiny,
  mixed,      ///< each row at a scale of its own
  uneven,     ///< rows that are all alike and simple, but for a few
  training,   ///< from a net that has learnt real digits
  constants,  ///< 0, -0, 1, -1, and values at and around the numbers in the kernel's source
  nan,        ///< uniform or 0, but for a few NaNs
  infinite,   ///< uniform, but for a few infinities
};

/// How the operands lie in memory.
enum class Spacing : std::uint8_t {
  dense,
  padded,       ///< each with a leading dimension of its own, and no more alignment than the kernel asks for
  far,          ///< the last row lies over 2^32 elements after the first
  one_padded,   ///< dense, but for `Case::operand`
  one_shifted,  ///< dense, and that operand starts past an address that is well aligned
  in_place,     ///< dense, and an activation's result lies where its last input does
  one_far,      ///< dense, but `Case::operand` is as in `far`
};

inline bool is_far(Spacing spacing) { return spacing == Spacing::far || spacing == Spacing::one_far; }
inline bool picks_operand(Spacing spacing) {
  return spacing == Spacing::one_padded || spacing == Spacing::one_shifted || spacing == Spacing::one_far;
}

inline auto as_tuple(const perceptile_dims& dims) {
  return std::tuple(dims.rows, dims.inputs, dims.outputs, dims.activation, dims.variant);
}
inline bool are_same(const perceptile_dims& one, const perceptile_dims& other) {
  return as_tuple(one) == as_tuple(other);
}

/// With a seed, this fixes every bit of a call.
struct Case {
  perceptile_dims dims{};
  Values values = Values::both_signs;
  Spacing spacing = Spacing::dense;
  std::array<float, 3> settings{};  ///< in the order of `Operation::settings`
  int operand = 0;
  int steps = 1;  ///< that operand's padding or shift, in multiples of the kernel's alignment

  /// As in "rows=3,inputs=5,outputs=7,variant=nt,values=signed,spacing=dense,alpha=1,beta=0".
  [[nodiscard]] std::string text(const Operation& operation) const;
  /// Sizes that are left out are 1, and other keys have the first of their values.
  static Case parse(std::string_view text, const Operation& operation);
};

}  // namespace perceptile::testbed
