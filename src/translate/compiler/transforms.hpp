// Transformations that preserve a program's meaning and may make more of its loops parallel.
#pragma once

#include "translate/compiler/accesses.hpp"
#include "translate/compiler/flow.hpp"

namespace perceptile::translate::compiler {

/// In loops, drops the exits that are never taken, and makes a `continue` of a `break` that would be taken by
/// every later iteration too.
void relax_exits(Block& block, const Variables& after);

/// The known constants that the block preserves, and any that it sets.
Constants constants_after(const Block& block, Constants known);

/// If each iteration restores a variable to the constant that it started with, assigns that constant at the
/// top of the body, so that no value is carried between iterations.
void propagate_loop_constants(Block& block);

/// Replaces each load through a pointer to an integer's bytes with a shift of that integer.
void byte_loads_to_shifts(Block& block);

/// Takes conditions out of updates, so that those are recognised. `if (a && x > best) best = x` becomes two
/// tests, and `sum = a ? sum + x : sum` a branch.
void nest_conditions(Block& block);

/// Whether an invariant condition chooses between two stores. Unswitching such a loop first spares a long
/// dependence proof.
bool chooses_stores(const Statement& loop);

/// Loop unswitching: makes a copy of the loop for each outcome of an invariant condition within it.
std::optional<Statement> unswitched(const Statement& loop, const Variables& on_device);

/// The same loop with no test, and with a break in its body. Nothing if it has no test, or a `continue`.
std::optional<Block> with_test_as_break(const Statement& loop);

/// Turns each loop over every other element, from a start that alternates, into one over all of them with a
/// test. A red-black sweep is then a rectangular nest.
void widen_alternating_loops(Block& block, const Live& after);

struct Fusion {
  Var counter;  ///< of the fused loop
  Statement loop;
};

/// Fuses the innermost loops of the body, which must have the same bounds. A loop around one of them moves
/// inside it, so that clearing a row and adding to it become one nest. This is valid only if the fused loop's
/// iterations are independent, which the caller must prove.
std::optional<Fusion> fusion_of(const Statement& loop, const Variables& after);

struct Fission {
  std::size_t shared;  ///< how many leading statements both loops need
  std::size_t at;      ///< the first statement of the second loop
  Block loops;
};

/// The ways to split the loop in two that its scalar dependences allow.
std::vector<Fission> fissions_of(const Statement& loop, const Variables& after);

/// Moves a local array to the device's memory.
void make_global(Block& block, Var array, Program& program);

}  // namespace perceptile::translate::compiler
