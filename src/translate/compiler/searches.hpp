// Argmin and argmax: loops that keep a best value, the *incumbent*, and with it other values, its *payload*.
#pragma once

#include "translate/compiler/scans.hpp"

namespace perceptile::translate::compiler {

/// Splits each loop whose payload is just its counter into two reductions: one for the value, and one for its
/// first index. That needs no memory, but computes each candidate twice.
void split_argmax_loops(Block& block, const Variables& after, Program& program);

struct Tournament {
  Block code;
  bool needs_arrays_apart;  ///< the incumbent or its payload is in memory, which the loop might read
};

/// For any other search. Each iteration stores its own winner in the heap, and reductions then choose among
/// those. The launcher must know the loop's trip count.
std::optional<Tournament> tournament_for(const Statement& loop, const Block& function,
                                         const Environment& environment, const VariableSource& declare);

}  // namespace perceptile::translate::compiler
