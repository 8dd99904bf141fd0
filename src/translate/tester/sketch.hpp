// An input in outline. The search changes its sizes, and all else follows from them and from a seed.
#pragma once

#include "testbed/bundle/function.hpp"
#include "translate/tester/roles.hpp"

namespace perceptile::translate {

struct Sketch {
  /// The ranges of values. The even ones are of whole numbers, and the first six are tame.
  static constexpr int styles = 10;

  std::vector<std::int64_t> sizes;  ///< by parameter
  std::uint32_t seed = 0;
  int style = 0;
  int total = -1;         ///< a bound that is the product of the divisors and strides, as in n = w * h * c
  bool is_round = false;  ///< its sizes are powers of two
  bool is_dense = false;  ///< no padding, no offsets
  bool is_wild = false;   ///< any style for each array, with constants, NaNs and null pointers
};

class Sketcher {
 public:
  Sketcher(const testbed::bundle::Function& function, const Roles& roles);

  /// The parameters in this role that are not arrays.
  [[nodiscard]] std::vector<int> scalars(Role role) const;
  /// Those whose sizes set how much the function does.
  [[nodiscard]] std::vector<int> growing(const Sketch& sketch) const;
  /// With sizes from `low` to `high`.
  [[nodiscard]] Sketch sketch(std::uint32_t seed, int style, std::int64_t low, std::int64_t high) const;
  [[nodiscard]] testbed::bundle::Input input(const Sketch& outline) const;

  /// For each stride, the bounds whose product it must reach so that rows do not meet.
  std::vector<std::vector<int>> spans;

 private:
  [[nodiscard]] double scalar(const Sketch& sketch, int parameter, std::int64_t largest) const;
  [[nodiscard]] testbed::bundle::Fill fill(const Sketch& sketch, int parameter, std::int64_t least) const;

  const testbed::bundle::Function& function_;
  const Roles& roles_;
};

}  // namespace perceptile::translate
