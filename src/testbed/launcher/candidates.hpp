// The sizes and scalars that might be tried, and the choice among them that a gate can afford.
#pragma once

#include <map>

#include "testbed/launcher/session.hpp"

namespace perceptile::testbed::launcher {

/// Costs are in accesses of the reference, or their worth in time.
struct Budget {
  double total = 0;
  double for_thread = 0;  ///< that the launcher starts
};

class Candidates {
 public:
  /// With `shim`, they are rehearsed there: those that are declined are left out, and each route is tried.
  Candidates(const Convention& convention, const Session* shim, std::uint64_t seed);

  /// The cheapest first. Those of --shape are among them whatever they cost.
  [[nodiscard]] std::vector<Case> choose(Budget budget, std::uint64_t salt) const;
  /// The cheapest of each route, the cheapest route first.
  [[nodiscard]] std::vector<Case> of_each_route() const;
  /// The longest along each size that costs at most the budget.
  [[nodiscard]] std::vector<Case> longest(Budget budget) const;
  /// Every small length along each size, as far as the launcher takes them.
  [[nodiscard]] std::vector<Case> swept() const;
  [[nodiscard]] double cost_of(const Case& test_case, Budget budget) const;
  [[nodiscard]] const std::vector<Case>& declined() const { return declined_; }
  [[nodiscard]] std::vector<std::vector<function::Operand>> calls() const;
  /// Calls like these, but beyond what the user has pinned.
  [[nodiscard]] std::vector<std::vector<function::Operand>> unpinned_calls() const;

 private:
  enum class Rank : std::uint8_t { pinned, corner, from_constant, other, swept };
  struct Candidate {
    Case test_case;
    Rank rank;
    std::uint64_t route = 1;
    double threads = 0;
  };

  void add(Case test_case, Rank rank);
  void add_corners();
  void add_sweeps();
  void add_lengths(std::int64_t length, Rank rank);
  void rehearse(const Session& shim);
  [[nodiscard]] double cost_of(const Candidate& candidate, Budget budget) const;

  const Convention& convention_;
  const Domain& domain_;
  std::uint64_t seed_;
  std::mt19937_64 random_;
  std::vector<Candidate> all_;
  std::vector<Case> unpinned_, declined_;
  std::map<std::vector<double>, std::size_t> places_;  ///< in `all_`, by the scalars
};

}  // namespace perceptile::testbed::launcher
