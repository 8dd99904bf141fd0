// What the reference makes of one case, and how far a right launcher may be from that.
// docs/reference/check.md gives the bound and its reasons.
#pragma once

#include "testbed/launcher/domain.hpp"

namespace perceptile::testbed::launcher {

struct Agreement {
  double budget_used = 0;
  bool is_conclusive = true;  ///< the bound was tight enough to tell right from wrong
};

class Expectation {
 public:
  /// Runs the reference. `precision` is the launcher's. With `why_not`, nothing else may be asked.
  Expectation(const Domain& domain, Reference& reference, Precision precision, Case test_case,
              std::uint64_t seed, double max_accesses);

  /// Why the case is of no use, as in "takes too long"; empty if it is.
  [[nodiscard]] const std::string& why_not() const { return why_not_; }
  [[nodiscard]] const Case& source() const { return case_; }
  /// That a launcher must read and write.
  [[nodiscard]] std::int64_t bytes() const;

  /// One for each parameter, between guard bands.
  [[nodiscard]] std::vector<function::Buffer> buffers() const;
  /// `images` starts with those buffers, afterwards. Throws a Rejection.
  Agreement compare(const std::vector<Bytes>& images);
  /// Lengthens the arrays to what the reference would touch at these sizes on other values, as a caller's
  /// would be. Returns whether any grew.
  bool widen();

 private:
  struct Output {
    double typical = 0;            ///< the size that nine in ten of its results are under
    double depth = 1;              ///< how many inputs an element depends on
    std::vector<double> spread{};  ///< how far each element moves when the inputs are a little off
    std::vector<double> noise{};   ///< and when each operation rounds as the launcher's do
  };
  struct Suspect {
    std::size_t array, index;
    double got;
  };

  [[nodiscard]] const Parameter& parameter(std::size_t array) const { return domain_.parameters()[array]; }
  [[nodiscard]] bool is_output(std::size_t array) const;
  [[nodiscard]] std::int64_t lead_of(std::size_t array) const;
  [[nodiscard]] std::string find_flaw() const;
  [[nodiscard]] double relative_bound(double depth) const;
  [[nodiscard]] double bound(const Suspect& suspect) const;
  [[nodiscard]] double error(const Suspect& suspect) const;
  void find_suspects(std::size_t array, const Bytes& image, std::vector<Suspect>& suspects,
                     Agreement& agreement) const;
  [[noreturn]] void reject(const std::vector<Suspect>& suspects) const;

  /// Each takes more runs of the reference, so they are made in turn until the results are within the bound.
  bool refine();
  void find_typical_sizes(int more_draws);
  void find_depths();
  /// Widens that to what one more run shows, times `scale`.
  void add_to(std::vector<double> Output::* distances, Perturbation perturbation, double scale);

  const Domain& domain_;
  Reference& reference_;
  Case case_;
  std::uint64_t seed_;
  std::vector<Argument> arguments_;
  Evaluated result_;
  std::string why_not_;
  double operand_roundoff_, sum_roundoff_;
  std::vector<Output> outputs_;
  int refinements_ = 0;
};

}  // namespace perceptile::testbed::launcher
