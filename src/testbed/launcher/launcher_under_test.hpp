// A published launcher as the runner's subject. gates.cpp has its gates.
#pragma once

#include "testbed/launcher/candidates.hpp"
#include "testbed/runner.hpp"

namespace perceptile::testbed::launcher {

class LauncherUnderTest final : public Subject {
 public:
  LauncherUnderTest(const Task& task, const Options& settings) : Subject(settings), task_(task) {}

  std::string build() override;
  void load() override;
  std::vector<Gate> gates() override;
  void stop_worker() override;
  void complete(Verdict& verdict) const override;

 private:
  /// What has come of some cases.
  struct Tally {
    int agreed = 0, conclusive = 0;
    double budget_used = 0;
  };
  using Adjust = std::function<void(function::Invoke&)>;

  [[nodiscard]] PublishedFile with_harness(const std::string& file, const Signature& launcher) const;
  [[nodiscard]] bool uses(std::initializer_list<std::string_view> words) const;
  [[nodiscard]] Precision find_precision() const;
  void learn_multiples();

  /// The GPU if there is one.
  Session& runner() { return gpu_ ? *gpu_ : *shim_; }
  /// Beside a GPU, a failure that may come from the plain shim's limits only ends its use.
  void with_shim(const std::function<void()>& step);
  const Candidates& candidates();
  /// Each of the chosen cases with the next of `values`, or only the case of --case.
  std::vector<Case> cases_with(Budget budget, std::span<const Values> values, std::uint64_t salt);
  /// Nothing if the reference has no use for the case.
  std::optional<Expectation> expect(const Case& test_case);
  /// Throws a Rejection that names the case.
  std::optional<Agreement> try_on(Session& session, Expectation& expectation, const Adjust& adjust = {});
  Tally try_cases(const std::vector<Case>& cases, const Adjust& adjust = {});
  [[nodiscard]] Budget usual_budget() const;

  Finding numbers(std::span<const Values> values);
  Finding memory();
  Finding sanitizers();
  Finding coverage();
  Finding timing();
  /// Each returns why a part of the launcher is untried, or nothing.
  std::string try_grid_caps(Case base, bool is_decisive);
  std::string try_launches();
  std::string untried_launches();
  [[nodiscard]] std::string size_left_at_one() const;
  std::vector<Case> timed_cases();

  const Task& task_;
  CompilerFlags flags_;
  Signature launcher_, baseline_launcher_;
  std::set<std::string, std::less<>> words_;  ///< of all that the launcher needs
  std::vector<double> constants_;
  bool tests_alignment_ = false;
  std::optional<Reference> reference_;
  std::optional<Session> gpu_, shim_, checked_, baseline_;
  std::string why_no_shim_;
  std::optional<Binding> binding_;
  std::optional<Domain> domain_;
  Convention convention_;
  Precision precision_;
  std::optional<Case> only_case_;
  std::vector<Case> shifted_cases_;                 ///< that the memory gate has tried
  std::map<std::uint64_t, Candidates> candidates_;  ///< by seed

  std::set<std::vector<double>> tried_, declined_;  ///< the scalars of cases
  std::string last_obstacle_;                       ///< why the reference had no use for a case
  std::string untried_;                             ///< why the gates that passed prove too little
  std::optional<std::vector<std::string>> unreached_lines_;
};

}  // namespace perceptile::testbed::launcher
