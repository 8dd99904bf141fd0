// A launcher may cap its grid above the sizes of the cases. Its kernel must then loop, which they do not
// show.
#pragma once

#include <span>

#include "testbed/function/session.hpp"
#include "testbed/runner.hpp"

namespace perceptile::testbed::function {

/// Finds such caps on `shim`. If the cases go wrong there on a grid of a few blocks, `runner` gets one that
/// is past the cap. Throws a Rejection, and has not run if that case would be too large.
Finding check_grid_caps(Session& shim, Session& runner, Oracle& oracle, std::span<Expectation* const> cases);

}  // namespace perceptile::testbed::function
