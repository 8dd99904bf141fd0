// The proof that two accesses to one array can meet only within one iteration.
#pragma once

#include "translate/compiler/accesses.hpp"

namespace perceptile::translate::compiler {

/// It holds if all the conditions of any one alternative do.
struct Proof {
  std::vector<Conditions> alternatives;

  [[nodiscard]] bool is_possible() const { return !alternatives.empty(); }
  [[nodiscard]] bool is_certain() const { return is_possible() && alternatives.front().empty(); }
  bool operator==(const Proof&) const = default;
};

/// That equal indices imply equal values of all the `counters`. `a` is a store, whose proof against itself is
/// needed too.
Proof prove_independent(Atoms& atoms, const Access& a, const Access& b, const std::vector<int>& counters);

Conditions invariant_facts(const Atoms& atoms, const Access& access);

}  // namespace perceptile::translate::compiler
