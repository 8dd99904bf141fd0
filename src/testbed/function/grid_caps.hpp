// A launcher may cap its grid above the sizes of the cases. Its kernel must then loop, which they do not
// show.
#pragma once

#include <span>

#include "testbed/function/session.hpp"
#include "testbed/runner.hpp"

namespace perceptile::testbed::function {

/// A kernel that is right on a grid that is cut to this loops over its grid.
inline constexpr unsigned few_blocks = 3;

/// A power of two from which on some launch's grid, which has grown with the size so far, grows no more. 0 if
/// there is none.
std::int64_t grid_cap(const std::function<std::vector<std::uint64_t>(std::int64_t size)>& grids_with);

/// Finds such caps on `shim`. If the cases go wrong there on a grid of a few blocks, `runner` gets one that
/// is past the cap. Throws a Rejection, and has not run if that case would be too large.
Finding check_grid_caps(Session& shim, Session& runner, Oracle& oracle, std::span<Expectation* const> cases);

}  // namespace perceptile::testbed::function
