// Generates test inputs from plans. The search changes a plan's sizes, and all else follows from them and
// from a seed.
#pragma once

#include "testbed/function/function.hpp"
#include "translate/tester/roles.hpp"

namespace perceptile::translate {

struct InputPlan {
  /// A style is a range of values. The even ones hold only integers, and the first six are of moderate size.
  static constexpr int styles = 10;

  std::vector<std::int64_t> sizes;  ///< by parameter
  std::uint32_t seed = 0;
  int style = 0;
  int total = -1;  ///< a bound that is the product of the divisors and strides, as in n = w * h * c
  bool is_power_of_two = false;   ///< its sizes are powers of two
  bool is_dense = false;          ///< no padding, no offsets
  bool is_unconstrained = false;  ///< any style for each array, with constants, NaNs and null pointers
};

class InputGenerator {
 public:
  InputGenerator(const testbed::function::Function& function, const Roles& roles);

  /// The parameters in this role that are not arrays.
  [[nodiscard]] std::vector<int> scalars(Role role) const;
  /// The parameters whose sizes set how much work the function does.
  [[nodiscard]] std::vector<int> growing(const InputPlan& plan) const;
  /// A random plan with sizes from `low` to `high`.
  [[nodiscard]] InputPlan random_plan(std::uint32_t seed, int style, std::int64_t low,
                                      std::int64_t high) const;
  [[nodiscard]] testbed::function::Input input(const InputPlan& requested) const;

  /// For each stride, the bounds whose product it must reach so that rows do not meet.
  std::vector<std::vector<int>> spans;

 private:
  [[nodiscard]] double scalar(const InputPlan& plan, int parameter, std::int64_t largest) const;
  [[nodiscard]] testbed::function::Fill fill(const InputPlan& plan, int parameter,
                                             std::int64_t smallest) const;

  const testbed::function::Function& function_;
  const Roles& roles_;
};

}  // namespace perceptile::translate
