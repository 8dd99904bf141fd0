// Adds the test inputs that a language model proposes. The original function still gives the expected
// results.
#pragma once

#include "translate/tester/tester.hpp"

namespace perceptile::translate {

struct Proposals {
  int offered = 0, added = 0;
  std::string json{};  ///< the added inputs, as a JSON list
};

/// `json` lists objects that map parameters to numbers, or to lists of them. The first `max_inputs` are
/// tried, and those that are malformed, or on which the function is not well defined, are dropped.
Proposals add_proposals(Tester& tester, const std::string& json, int max_inputs);

}  // namespace perceptile::translate
