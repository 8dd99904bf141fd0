// Finds the loops within a work item that a team of threads can share.
#pragma once

#include "translate/compiler/dependence.hpp"

namespace perceptile::translate::compiler {

struct SharedLoop {
  std::vector<Update> reductions;               ///< into variables that the work item goes on to read
  std::vector<const Statement*> accumulations;  ///< updates of one address, which every iteration makes
  bool stores = false;                          ///< in any other way
  bool reads_written = false;                   ///< it reads an array that the nest writes
  bool may_stage = true;  ///< loads may move to the start of an iteration, and stores to its end
};

struct Sharing {
  /// Rows: an item's elements are neighbours in memory. Columns: those of neighbouring items are.
  enum class Layout : std::uint8_t { rows, columns };

  std::map<const Statement*, SharedLoop> loops;
  const Statement* first = nullptr;
  Expr length{};  ///< of the first, which chooses the team; 0 if the launcher cannot compute it
  Layout layout = Layout::rows;
  bool allows_in_place = true;  ///< an array may be passed twice where the guard allows it
  bool needs_barriers = false;  ///< one thread may access what another of its team stores
};

struct Nest;

/// Nothing if a team would gain nothing. `after` is live after `loop`, and the launcher tests the `proofs`.
std::optional<Sharing> analyse_inner_loops(const Statement& loop, const Nest& nest, const Variables& after,
                                           DependenceAnalysis& dependences, const std::vector<Proof>& proofs);

}  // namespace perceptile::translate::compiler
