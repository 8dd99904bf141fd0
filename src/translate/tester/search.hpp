// Finds inputs on which a function is well defined and does something, by running it.
#pragma once

#include "testbed/bundle/oracle.hpp"
#include "translate/tester/roles.hpp"

namespace perceptile::translate {

struct FoundInputs {
  std::vector<testbed::bundle::Input> cases;  ///< the regular ones first, and each kind from small to large
  std::vector<testbed::bundle::Input> timed;
};

/// Throws a Refusal if there are none.
FoundInputs search_inputs(testbed::bundle::Oracle& oracle, const Roles& roles, std::size_t branches,
                          std::uint32_t seed);

}  // namespace perceptile::translate
