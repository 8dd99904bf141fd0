// A route is one way through a kernel's `launch`: which kernels it starts, with which block sizes, and along
// which of the grid's axes. The shim finds them without running a kernel.
#pragma once

#include <string>
#include <vector>

#include "perceptile/kernel_abi.h"
#include "testbed/probes.hpp"

namespace perceptile::testbed {

class KernelUnderTest;

namespace gates {

/// A call with dense rows. `turn` is for `Operation::case_of`.
struct RoutedCall {
  perceptile_dims dims;
  int turn;
};

struct Routes {
  std::vector<RoutedCall> cheapest;  ///< a small call of each route that has one
  std::vector<RoutedCall> large;     ///< the cheapest call of each other route
  std::vector<RoutedCall> others;    ///< small calls at a route's ends along an axis, and in its midst
  std::vector<RoutedCall> costly;    ///< the same, where they take seconds
  std::string failure;               ///< why the search has ended early
  Probes forbidden{};  ///< launches for operands that overlap or are misaligned, which the ABI rules out
};

/// Tries sizes up to this along each axis.
inline constexpr std::int64_t longest_routed = 1'000'000;

Routes find_routes(KernelUnderTest& on_shim);

}  // namespace gates
}  // namespace perceptile::testbed
