// Executes a loop symbolically, to find each of its loads and stores as a polynomial index into an array.
#pragma once

#include <algorithm>
#include <map>

#include "translate/compiler/algebra.hpp"
#include "translate/compiler/updates.hpp"

namespace perceptile::translate::compiler {

using Constants = std::map<Var, Expr, InOrderOfCreation>;

/// What is known of the variables around a loop.
struct Environment {
  std::map<Var, Expr, InOrderOfCreation>
      definitions;      ///< the variables that always equal a polynomial in the parameters
  Variables on_device;  ///< the variables whose values the launcher does not have
  Variables unset;      ///< the variables that only loops assign
  Constants starts;     ///< the variables that have a constant value where the loop starts
};

struct Access {
  Var array;
  Polynomial index;
  Conditions facts;   ///< every condition that holds at the access
  Conditions limits;  ///< the facts that the counters' ranges do not imply
  int line;
  std::size_t position;              ///< its statement's position in the outermost loop's body
  const Statement* store = nullptr;  ///< null for a read
  std::optional<Update> update{};    ///< set for a reduction update, whose load is then not listed
  bool stores_invariant = false;
  Expr place{};                           ///< the element, as the source names it
  Expr field{};                           ///< set if the access touches only this field of the element
  std::vector<const Statement*> loops{};  ///< those around it, from the outermost

  [[nodiscard]] bool is_within(const Statement& loop) const { return std::ranges::count(loops, &loop) > 0; }
};

struct AccessOptions {
  /// A counter is its start plus an atom, rather than an atom. That suits tiles, but not triangles.
  bool counts_from_zero = false;
  /// A load from an invariant address counts as invariant. That needs a proof that no iteration stores there.
  bool assumes_invariant_loads = true;
};

/// This points into the loop, which must outlive it.
struct AccessSet {
  Atoms atoms;
  std::vector<Access> accesses;
  std::map<const Statement*, int> counters;
  /// For each variable that counts some iterations of the outermost loop, the atom of its count so far.
  std::map<Var, int, InOrderOfCreation> tallies;
  Conditions assumed;          ///< these say that the loops' steps are positive
  int unknown_array_line = 0;  ///< the line of an access whose array is not known, or 0
  /// Exit branches whose condition never holds, and those whose condition stays true once it has held.
  std::set<const Statement*> never_taken, monotonic_exits;
  std::set<const Statement*> last_exits;  ///< the outermost loop's breaks that only its last iteration takes
};

AccessSet collect_accesses(const Statement& loop, const Environment& environment, AccessOptions options = {});

}  // namespace perceptile::translate::compiler
