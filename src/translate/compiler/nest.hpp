// Chooses which loops of a nest go to threads. The others stay within each thread, in their order.
#pragma once

#include "translate/compiler/guard.hpp"
#include "translate/compiler/inner_loops.hpp"
#include "translate/compiler/scans.hpp"

namespace perceptile::translate::compiler {

/// This points into the loop, which must outlive it.
struct Nest {
  std::vector<const Statement*> loops;  ///< neighbouring threads differ in the last
  std::vector<Update> reductions;       ///< each is into a variable or an invariant address
  Variables flags;                      ///< the variables that the loop only ever sets to one constant
  Variables privatised;                 ///< assumed to be set by each iteration before it reads them
  std::set<const Statement*> atomic;
  std::set<const Statement*> conflicting_stores;  ///< they may collide, and the last iteration must win
  bool is_tested = false;  ///< any access may collide with those stores, so a dry run tests that none does
  bool writes_own_elements = false;  ///< of a tested nest: no store collides with itself
  Expr never_collides{};             ///< if this holds, the atomics are not needed
  Guard guard;
  std::optional<Sharing> sharing;  ///< set if a team of threads can run each iteration
  std::vector<Scan> scans;
  Summary summary;        ///< of one iteration's effect on the scans
  bool is_short = false;  ///< its loops have only a few iterations
  bool stores = false;    ///< it stores to memory other than by reduction

  [[nodiscard]] bool reduces(Var variable) const;
  /// Positive, and greater for a nest that is likely to keep more threads busy.
  [[nodiscard]] int parallelism() const { return is_short ? 1 : static_cast<int>(loops.size()) + 1; }
};

/// Whether a counted loop has only a few iterations.
bool is_short(const Statement* loop);
/// Whether elements that far apart share their cache lines.
bool is_short_stride(const Polynomial& stride);

/// Returns a statement's replacement, or nothing to keep the statement.
using StatementRewriter = std::function<std::optional<Block>(const Statement&)>;

/// One thread's share: the nest with each of its parallel loops replaced by that loop's body.
Block thread_body(const Statement& statement, const Nest& nest, const StatementRewriter& rewriter = {});

/// `after` is what is live after the loop. Throws a Refusal that says why no loop can go to threads.
Nest analyse_nest(const Statement& loop, const Variables& after, const Environment& environment,
                  bool checks_overlap, Program& program);

/// For a loop whose iterations depend on each other only through variables that a scan can compute.
Nest analyse_scan(const Statement& loop, const Variables& after, const Environment& environment,
                  bool checks_overlap, Program& program);

/// For a loop with intricate indices, whose iterations a dry run can test for dependences.
Nest analyse_tested(const Statement& loop, const Variables& after, const Environment& environment,
                    bool checks_overlap, Program& program);

/// For a loop with only output dependences: it reads no array that it writes, so it is
/// enough that the last iteration's store wins.
Nest analyse_last_writer(const Statement& loop, const Variables& after, const Environment& environment,
                         bool checks_overlap, Program& program);

}  // namespace perceptile::translate::compiler
