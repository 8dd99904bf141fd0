// The inspector of an inspector-executor pair: a dry run of a loop that stores nothing. It finds the extents
// of indirectly indexed arrays, and checks the run-time assumptions that only the data can confirm.
#pragma once

#include <map>

#include "translate/compiler/guard.hpp"
#include "translate/compiler/ir.hpp"

namespace perceptile::translate::compiler {

/// Whether every iteration seems meant to set the variable before it reads it, as with the index that a
/// search finds. Pass `starts_unset` if nothing gives it a value before the loop.
bool seems_privatisable(const Statement& loop, Var variable, bool starts_unset);

/// Instruments `work`, so that it sets `violation` and stops where it would read one of the variables before
/// setting it.
Block with_read_checks(const Block& work, const Variables& variables, const Expr& violation,
                       Program& program);

/// A loop from `offsets[i]` to `offsets[i + 1]`, as over a row of a CSR matrix. If the offsets never
/// decrease, no two iterations of the loop over i give the inner counter the same value.
struct Segment {
  Var offsets;
  Expr decreases;  ///< whether the offsets decrease at i
};

/// The segments that every iteration of `loop` runs, by their positions in its body.
std::map<std::size_t, Segment> segments_of(const Statement& loop);

/// The slice of `work` that widens each `partial` extent of the guard, or sets its `violation`. Throws a
/// Refusal if that slice needs values that the work stores.
Block inspection_of(const Block& work, const Guard& guard, const Environment& environment, Program& program);

}  // namespace perceptile::translate::compiler
