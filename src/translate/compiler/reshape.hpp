// Rewritings that keep a program's meaning and may let more of its loops go to threads.
#pragma once

#include "translate/compiler/accesses.hpp"

namespace perceptile::translate::compiler {

/// In loops, drops the exits that are never taken, and makes a `continue` of a `break` that would be taken by
/// every later iteration too.
void relax_exits(Block& block, const Variables& after);

/// Where each iteration leaves a variable at the constant that it found there, says so at the iteration's
/// start.
void restate_constants(Block& block);

/// Makes shifts of reads through a pointer to the bytes of a whole number.
void shift_out_bytes(Block& block);

/// Whether an invariant condition chooses between two stores. Proofs about such a pair are long, and
/// needless.
bool chooses_stores(const Statement& loop);

/// A copy of the loop for each outcome of an invariant condition within it.
std::optional<Statement> unswitched(const Statement& loop, const Variables& on_device);

struct Cut {
  std::size_t shared;  ///< how many leading statements both loops need
  std::size_t at;
  Block loops;
};

/// The ways to make two loops of one, as far as variables go.
std::vector<Cut> cuts_of(const Statement& loop, const Variables& after);

/// Makes two loops of each search for the first extreme: one for its value, and one for its place.
void split_searches(Block& block, const Variables& after, Program& program);

/// Moves a local array to the device's memory.
void make_global(Block& block, Var array, Program& program);

}  // namespace perceptile::translate::compiler
