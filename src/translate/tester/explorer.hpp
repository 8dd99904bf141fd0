// Finds inputs on which a function is well defined and does something, and grows them, by running it.
#pragma once

#include <functional>
#include <map>

#include "testbed/function/oracle.hpp"
#include "translate/tester/input_generator.hpp"
#include "util/stopwatch.hpp"

namespace perceptile::translate {

// Budgets, in the oracle's steps.
constexpr std::int64_t small_budget = 200'000, medium_budget = 100'000, large_budget = 1'000'000,
                       huge_budget = 4'000'000;
constexpr std::int64_t max_searched_elements = 1 << 22;

/// What makes an input less useful as a test case, in order of severity.
enum Defect : std::uint8_t { not_finite = 1, negative_index = 2, no_effect = 4, undefined = 8 };

struct Execution {
  InputPlan plan;
  testbed::function::Input input;
  testbed::function::Traced traced;
  unsigned defects = undefined;
};

class Explorer {
 public:
  /// Throws a Refusal if it finds no input.
  Explorer(testbed::function::Oracle& oracle, Roles roles, std::uint32_t seed);

  [[nodiscard]] const std::vector<testbed::function::Parameter>& parameters() const {
    return oracle_.function().parameters;
  }
  [[nodiscard]] const Roles& roles() const { return roles_; }
  [[nodiscard]] const InputGenerator& generator() const { return generator_; }
  [[nodiscard]] const Execution& first() const { return first_; }
  /// The steps that every run is allowed, where the function's loops have large constant bounds.
  [[nodiscard]] std::int64_t min_budget() const { return min_budget_; }
  /// The defects of `execution` that the best input does not have.
  [[nodiscard]] unsigned avoidable(const Execution& execution) const {
    return execution.defects & ~unavoidable_;
  }
  [[nodiscard]] bool is_usable(const Execution& execution) const { return avoidable(execution) == 0; }
  std::uint32_t next_seed() { return ++seed_; }
  /// Once the steps or the seconds are spent, every input counts as undefined until this is called.
  void renew_budget();

  Execution run_on(const InputPlan& plan, const testbed::function::Input& input, std::int64_t steps,
                   bool twice);
  Execution execute(const InputPlan& plan, std::int64_t steps, bool twice = false);
  /// Runs `base` again, with `change` applied to each of its arrays of values.
  Execution with_values(const Execution& base,
                        const std::function<void(testbed::function::Fill&, bool)>& change,
                        std::int64_t steps = small_budget);
  /// Returns the best of a few random plans. The later ones stray further from what was asked for.
  Execution find(int style, std::int64_t low, std::int64_t high, int attempts = 16,
                 std::int64_t steps = small_budget);
  /// Returns a small input, or the first input if no small one is usable.
  Execution start(int style, std::int64_t high);
  /// Raises these sizes in turn to the next boundary size, for as long as that gives the function more work.
  Execution grow(Execution execution, const std::vector<int>& sizes, std::int64_t max_size,
                 std::int64_t steps);
  Execution grow_all(const Execution& execution, std::int64_t max_size, std::int64_t steps);

 private:
  Execution find_first();
  /// A scalar is a bound, whatever the source suggests, if the work follows it: a float, or a count for
  /// std::fill.
  bool find_hidden_bounds();
  /// Gives each stride the least product of bounds with which the function touches the most elements,
  /// and none before the start of an array.
  void fit_strides();
  /// At a larger size a sum may overflow, a product vanish, or a divisor be 0.
  Execution execute_in_any_style(InputPlan plan, std::int64_t steps);

  testbed::function::Oracle& oracle_;
  Roles roles_;
  InputGenerator generator_;
  std::uint32_t seed_;
  std::map<std::string, int> faults_;  ///< how often each was seen, for the refusal
  bool has_hit_step_limit_ = false;
  unsigned unavoidable_ = 0;  ///< the defects of the best input
  std::int64_t min_budget_ = 0, spent_ = 0;
  Stopwatch watch_;
  Execution first_;  ///< declared last, since finding it uses all the other members
};

}  // namespace perceptile::translate
