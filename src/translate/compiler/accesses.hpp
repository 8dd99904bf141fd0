// Runs a loop once on symbols, to find where in memory it reads and writes.
#pragma once

#include <map>

#include "translate/compiler/algebra.hpp"
#include "translate/compiler/updates.hpp"

namespace perceptile::translate::compiler {

/// What is known of the variables around a loop.
struct Surroundings {
  std::map<Var, Expr, InOrderOfCreation>
      definitions;      ///< of those that always equal a polynomial in the parameters
  Variables on_device;  ///< the launcher does not have their values
  Variables unset;      ///< only loops give them values
};

struct Access {
  Var array;
  Polynomial index;
  Conditions facts;   ///< all that holds where it happens
  Conditions limits;  ///< those of them that the counters' own ranges do not say
  int line;
  std::size_t part;                  ///< which statement of the outermost loop's body makes it
  const Statement* store = nullptr;  ///< null for a read
  std::optional<Update> update{};    ///< if the store is one; its read is then not listed
  bool stores_invariant = false;
  Expr field{};  ///< of the element, if it reaches no other
};

struct SurveyOptions {
  /// A counter is its start plus an atom, rather than an atom. That suits tiles, but not triangles.
  bool counts_from_zero = false;
  /// A read at an invariant place is invariant. Only a proof that no iteration writes there justifies it.
  bool trusts_reads = true;
};

/// It points into the loop, which must outlive it.
struct Survey {
  Atoms atoms;
  std::vector<Access> accesses;
  std::map<const Statement*, int> counters;
  Conditions assumed;  ///< that steps are positive
  int stray_line = 0;  ///< of an access whose array is not known
  /// Branches whose condition never holds, and those where it holds for good once it has held.
  std::set<const Statement*> never_taken, taken_for_good;
  std::set<const Statement*> last_exits;  ///< from the outermost loop, which only its last iteration takes
};

Survey survey(const Statement& loop, const Surroundings& surroundings, SurveyOptions options = {});

}  // namespace perceptile::translate::compiler
