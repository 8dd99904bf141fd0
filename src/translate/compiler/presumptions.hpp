// What a loop's author most likely relies on, though only the data can show it. The dry run checks it.
#pragma once

#include <map>

#include "translate/compiler/ir.hpp"

namespace perceptile::translate::compiler {

/// Whether every iteration seems meant to set the variable before it reads it, as with the place that a
/// search finds. `starts_unset` if nothing gives it a value before the loop.
bool seems_set_afresh(const Statement& loop, Var variable, bool starts_unset);

/// `work`, which sets `doubt` and ends where it would read one of the variables before it has set it.
Block watching_reads(const Block& work, const Variables& variables, const Expr& doubt, Program& program);

/// A loop from `offsets[i]` to `offsets[i + 1]`, as over a row of a sparse matrix. If the offsets never fall,
/// no two iterations of the loop over i give its counter the same value.
struct Segment {
  Var offsets;
  Expr falls;  ///< whether they do at i
};

/// Those that every iteration of `loop` runs, by their places in its body.
std::map<std::size_t, Segment> segments_of(const Statement& loop);

}  // namespace perceptile::translate::compiler
