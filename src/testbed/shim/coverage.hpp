// What the testbed needs of a source to measure its coverage, and to raise it.
#pragma once

#include "shim/recipe.hpp"
#include "shim/tokens.hpp"

namespace perceptile::shim {

/// Puts a probe on each branch, after each early exit, at each `<<<>>>` and in each kernel. It follows the
/// other rewriting.
std::vector<Probe> insert_probes(Tokens& tokens);

/// In ascending order. A shift or a product of two numbers counts as well.
std::vector<double> constants_in(Tokens& tokens);

}  // namespace perceptile::shim
