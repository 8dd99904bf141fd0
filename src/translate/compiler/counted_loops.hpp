// Loop canonicalisation: recognises counted loops, and substitutes their induction variables.
#pragma once

#include "translate/compiler/ir.hpp"

namespace perceptile::translate::compiler {

/// Gives counted loops their LoopBounds, computes each induction variable from the counter, and marks where a
/// local array or structure is wholly overwritten.
void canonicalise_loops(Block& block, Program& program);

/// The number of iterations as an int64_t, which is 0 or negative if there are none.
Expr trip_count(const LoopBounds& bounds);
/// The counter's value in an iteration, counted from 0.
Expr counter_at(const LoopBounds& bounds, const Expr& iteration);

/// Runs `code` in place of a counted loop if that has an iteration. Otherwise it only sets the counter.
Statement if_entered(const Statement& loop, const Block& code);

}  // namespace perceptile::translate::compiler
