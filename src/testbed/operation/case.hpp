#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "perceptile/kernel_abi.h"

namespace perceptile::testbed {

enum class Values : std::uint8_t {
  integers,    ///< small, so that a linear operation is exact in any order
  both_signs,  ///< uniform, with every digit that the kernel's types hold
  positive,
  sparse,      ///< mostly zeros, and most rows wholly so
  saturating,  ///< far out on the activations' flat ends, where exp overflows
  tiny,
  mixed,     ///< each row at a scale of its own
  uneven,    ///< rows that are all alike and simple, but for a few
  training,  ///< from a net that has learnt real digits
};

/// How the operands lie in memory.
enum class Spacing : std::uint8_t {
  dense,
  padded,       ///< each with a leading dimension of its own, and no more alignment than the kernel asks for
  far,          ///< the last row lies over 2^32 elements after the first
  one_padded,   ///< dense, but for the operand that the form picks
  one_shifted,  ///< dense, and that operand starts at no more alignment than the kernel asks for
};

/// With a seed, this fixes every bit of a call.
struct Case {
  perceptile_dims dims{};
  Values values = Values::both_signs;
  Spacing spacing = Spacing::dense;
  int form = 0;  ///< picks the operation's scalars, such as alpha and beta

  /// Two scalars have three settings each, and these many forms pair them in every way.
  static constexpr int forms = 9;
  [[nodiscard]] int first_setting() const { return form % 3; }
  [[nodiscard]] int second_setting() const { return (form + form / 3) % 3; }

  /// As in "rows=3,inputs=5,outputs=7,activation=0,variant=0,values=signed,spacing=dense,form=0".
  [[nodiscard]] std::string text() const;
  /// Keys that are left out keep their defaults, and sizes are 1.
  static Case parse(std::string_view text);
};

}  // namespace perceptile::testbed
