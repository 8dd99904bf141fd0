// Chooses which loops of a nest go to threads. The others stay within each thread, in their order.
#pragma once

#include "translate/compiler/guard.hpp"

namespace perceptile::translate::compiler {

/// It points into the loop, which must outlive it.
struct Nest {
  std::vector<const Statement*> loops;  ///< neighbouring threads differ in the last
  std::vector<Update> reductions;       ///< without operands; of a variable, or of a fixed place in memory
  Variables flags;                      ///< only ever set, and to one value
  Variables afresh;                     ///< presumed to be set by each iteration that reads them
  std::set<const Statement*> atomic;
  std::set<const Statement*> contested;  ///< stores of which the latest iteration's must prevail
  Expr never_collides{};                 ///< if this holds, the atomics are not needed
  Guard guard;
  bool is_short = false;  ///< its loops have only a few iterations
  bool stores = false;    ///< other than by reduction

  /// Positive, and greater for a nest that is likely to keep more threads busy.
  [[nodiscard]] int breadth() const { return is_short ? 1 : static_cast<int>(loops.size()) + 1; }
};

/// Gives what stands for a statement, if anything else does.
using Recast = std::function<std::optional<Block>(const Statement&)>;

/// One thread's share: the nest with each of its parallel loops replaced by that loop's body.
Block thread_body(const Statement& statement, const Nest& nest, const Recast& recast = {});

/// `after` is what is live after the loop. Throws a Refusal that says why no loop can go to threads.
Nest analyse_nest(const Statement& loop, const Variables& after, const Surroundings& surroundings,
                  bool checks_overlap, Program& program);

/// The last resort, for a loop that reads no array that it writes, and so needs only the right store to win.
Nest analyse_contest(const Statement& loop, const Variables& after, const Surroundings& surroundings,
                     bool checks_overlap, Program& program);

/// What lets the statements of the loop's body from `cut` on run in a loop of their own, which repeats the
/// first `shared`. Throws a Refusal if nothing does.
Guard analyse_cut(const Statement& loop, std::size_t shared, std::size_t cut,
                  const Surroundings& surroundings, bool checks_overlap, Program& program);

}  // namespace perceptile::translate::compiler
