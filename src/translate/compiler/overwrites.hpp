// Finds the local arrays and structures that carry nothing from one iteration to the next.
#pragma once

#include "translate/compiler/ir.hpp"

namespace perceptile::translate::compiler {

/// Whether the block writes every part of `whole` before it does anything else with it.
bool overwrites(const Block& block, Var whole);

}  // namespace perceptile::translate::compiler
