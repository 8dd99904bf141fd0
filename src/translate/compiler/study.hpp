// A loop's accesses, and the proofs about pairs of them, each of which is made once.
#pragma once

#include <span>

#include "translate/compiler/independence.hpp"

namespace perceptile::translate::compiler {

class Study {
 public:
  /// Throws a Refusal if the accesses cannot all be listed.
  Study(const Statement& loop, const Surroundings& surroundings, bool trusts_reads);

  Survey& main() { return main_; }
  [[nodiscard]] const Survey& main() const { return main_; }
  /// Each store with itself, and then with each other access to its array and field.
  [[nodiscard]] std::vector<std::pair<std::size_t, std::size_t>> pairs() const;
  /// That store `a` and access `b` meet only within one iteration of the `loops`.
  Proof prove(std::size_t a, std::size_t b, const std::vector<const Statement*>& loops);
  /// That they meet only where the counters of two inner loops, one around each, are equal, and
  /// those of the `loops` within them.
  Proof prove_aligned(std::size_t a, const Statement& around_a, std::size_t b, const Statement& around_b,
                      std::span<const Statement* const> loops);

 private:
  struct Known {
    std::size_t a, b;
    std::vector<const Statement*> loops;
    Proof proof;
  };

  Polynomial imported(const Polynomial& value);

  Survey main_;
  std::optional<Survey> tiled_;  ///< a second view, if a loop starts where an outer one stands
  std::vector<Known> known_;
};

}  // namespace perceptile::translate::compiler
