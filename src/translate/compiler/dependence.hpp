// Dependence analysis: proofs that two accesses to one array can touch the same element only within one
// iteration.
#pragma once

#include <span>

#include "translate/compiler/accesses.hpp"

namespace perceptile::translate::compiler {

/// A proof holds if all the conditions of any one alternative do.
struct Proof {
  std::vector<Conditions> alternatives;

  [[nodiscard]] bool is_possible() const { return !alternatives.empty(); }
  [[nodiscard]] bool is_certain() const { return is_possible() && alternatives.front().empty(); }
  bool operator==(const Proof&) const = default;
};

/// Proves that equal indices imply equal values of all the `counters`. `a` is a store, which must also be
/// proved independent of itself.
Proof prove_independent(Atoms& atoms, const Access& a, const Access& b, const std::vector<int>& counters);

Conditions invariant_facts(const Atoms& atoms, const Access& access);

/// A loop's accesses, and a cache of the proofs about pairs of them.
class DependenceAnalysis {
 public:
  /// Throws a Refusal if the accesses cannot all be listed.
  DependenceAnalysis(const Statement& loop, const Environment& environment, bool assumes_invariant_loads);

  AccessSet& access_set() { return primary_; }
  [[nodiscard]] const AccessSet& access_set() const { return primary_; }
  /// Pairs each store with itself, and then with each other access to its array and field.
  [[nodiscard]] std::vector<std::pair<std::size_t, std::size_t>> pairs() const;
  /// Proves that store `a` and access `b` can touch one element only within one iteration of the `loops`.
  Proof prove(std::size_t a, std::size_t b, const std::vector<const Statement*>& loops);
  /// Proves that `a` and `b` can touch one element only where that tally is equal.
  Proof prove_tallied(std::size_t a, std::size_t b, Var tally);
  /// Proves that `a` and `b` can touch one element only where the counters of two inner loops, one around
  /// each, are equal, and so are those of the `loops` within them.
  Proof prove_aligned(std::size_t a, const Statement& around_a, std::size_t b, const Statement& around_b,
                      std::span<const Statement* const> loops);

 private:
  struct CachedProof {
    std::size_t a, b;
    std::vector<const Statement*> loops;
    Proof proof;
  };

  Polynomial imported(const Polynomial& value);

  AccessSet primary_;
  std::optional<AccessSet> tiled_;  ///< a zero-based view, if a loop starts at an outer loop's counter
  std::vector<CachedProof> cache_;
};

}  // namespace perceptile::translate::compiler
