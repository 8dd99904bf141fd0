// Branch coverage: adds a call at each branch of the source, so that the oracle can tell which ones ran.
#pragma once

#include "translate/source.hpp"

namespace perceptile::translate {

struct Branch {
  int line = 0;
  bool computes = false;  ///< it is more than an early exit or a missing `else`
};

struct InstrumentedSource {
  std::string text;              ///< the instrumented source, with its prelude
  std::vector<Branch> branches;  ///< by the number that `perceptile_take_branch` gets
};

/// Branches in macros and in headers are not marked.
InstrumentedSource instrument_branches(const Source& source);

}  // namespace perceptile::translate
