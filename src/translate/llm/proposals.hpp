// A language model as the Tester: its inputs join ours, and the function still gives the expected results.
#pragma once

#include "translate/tester/tester.hpp"

namespace perceptile::translate {

struct Proposals {
  int offered = 0, added = 0;
  std::string json{};  ///< the list of those that were added
};

/// `json` lists objects that map parameters to numbers, or to lists of them. The first `most` are tried, and
/// those that are malformed, or on which the function is not well defined, are dropped.
Proposals add_proposals(Tester& tester, const std::string& json, int most);

}  // namespace perceptile::translate
