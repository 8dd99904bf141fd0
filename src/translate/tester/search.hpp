// Chooses the cases on which a translation is compared with its function.
#pragma once

#include <functional>

#include "testbed/bundle/oracle.hpp"
#include "translate/tester/roles.hpp"

namespace perceptile::translate {

struct FoundInputs {
  std::vector<testbed::bundle::Input> cases;  ///< each kind from small to large
  std::vector<testbed::bundle::Input> timed;
  /// More cases, whose sizes, flags and values meet a number.
  std::function<std::vector<testbed::bundle::Input>(double)> around;
  /// More cases, each with one size just past a number, if the function can run them.
  std::function<std::vector<testbed::bundle::Input>(double)> beyond;
};

/// Throws a Refusal if there are none. `oracle` must outlive the result.
FoundInputs search_inputs(testbed::bundle::Oracle& oracle, Roles roles, std::size_t branches,
                          std::uint32_t seed);

}  // namespace perceptile::translate
