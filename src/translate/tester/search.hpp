// Chooses the cases on which a translation is compared with its function.
#pragma once

#include <functional>

#include "testbed/function/oracle.hpp"
#include "translate/tester/roles.hpp"

namespace perceptile::translate {

struct FoundInputs {
  std::vector<testbed::function::Input> cases;  ///< regular and then irregular, each from small to large
  std::vector<testbed::function::Input> timed;
  /// Finds more cases, whose sizes, flags and values are at or near a number.
  std::function<std::vector<testbed::function::Input>(double)> around;
};

/// Throws a Refusal if it finds no input. `oracle` must outlive the result.
FoundInputs search_inputs(testbed::function::Oracle& oracle, Roles roles, std::size_t branches,
                          std::uint32_t seed);

}  // namespace perceptile::translate
