// The run-time dependence test, for indices that no proof can follow. In a dry run each iteration claims the
// addresses that it stores to. In a second, it looks for another iteration's claim on anything that it
// accesses.
#pragma once

#include "translate/compiler/accesses.hpp"

namespace perceptile::translate::compiler {

/// Whether a proof about the access may have failed for want of analysis, and not for a real dependence.
bool is_intricate(const Atoms& atoms, const Access& access);

/// `work` without its stores, and with `visit(address)` for each store, and if `visits_loads` for each load
/// too. Throws a Refusal if an address cannot be computed beforehand.
Block dry_run(const Block& work, bool visits_loads,
              const std::function<Statement(const Expr& address)>& visit);

/// Throws a Refusal unless a dry run of `work` needs only arrays that the loop leaves alone.
void require_dry_run(const Block& work, const AccessSet& access_set);

/// Whether the only store of `work` comes last, and is made only if a test of its old value says so, as in
/// Floyd and Warshall's algorithm. No address may depend on memory. A dry run then knows which stores are
/// made.
bool is_relaxation(const Block& work);

}  // namespace perceptile::translate::compiler
