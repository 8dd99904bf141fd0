// Finds the loops that count, and takes from them what only seems to pass from one iteration to the next.
#pragma once

#include "translate/compiler/ir.hpp"

namespace perceptile::translate::compiler {

/// Gives loops their Counting, computes variables that move by a fixed amount from the counter, and marks
/// where a local array or structure is wholly overwritten.
void count_loops(Block& block, Program& program);

/// As an int64_t, and not positive if there are none.
Expr trip_count(const Counting& counting);
/// The counter's value in an iteration, counted from 0.
Expr counter_at(const Counting& counting, const Expr& iteration);

}  // namespace perceptile::translate::compiler
