// Finds inputs on which a function is well defined and does something, and grows them, by running it.
#pragma once

#include <functional>
#include <map>

#include "testbed/bundle/oracle.hpp"
#include "translate/tester/sketch.hpp"
#include "util/stopwatch.hpp"

namespace perceptile::translate {

// Budgets, in the oracle's steps.
constexpr std::int64_t small_run = 200'000, medium_run = 100'000, large_run = 1'000'000, huge_run = 4'000'000;
constexpr std::int64_t max_searched_elements = 1 << 22;

/// What makes an input a worse case, the gravest last.
enum Blemish : std::uint8_t { not_finite = 1, negative_index = 2, no_effect = 4, undefined = 8 };

struct Tried {
  Sketch sketch;
  testbed::bundle::Input input;
  testbed::bundle::Traced traced;
  unsigned blemishes = undefined;
};

class Explorer {
 public:
  /// Throws a Refusal if it finds no input.
  Explorer(testbed::bundle::Oracle& oracle, Roles roles, std::uint32_t seed);

  [[nodiscard]] const std::vector<testbed::bundle::Parameter>& parameters() const {
    return oracle_.function().parameters;
  }
  [[nodiscard]] const Roles& roles() const { return roles_; }
  [[nodiscard]] const Sketcher& sketcher() const { return sketcher_; }
  [[nodiscard]] const Tried& first() const { return first_; }
  /// The steps that every run is allowed, where the function's loops have large constant bounds.
  [[nodiscard]] std::int64_t min_run() const { return min_run_; }
  /// The blemishes that the best input does not have.
  [[nodiscard]] unsigned avoidable(const Tried& own) const { return own.blemishes & ~unavoidable_; }
  [[nodiscard]] bool is_fit(const Tried& own) const { return avoidable(own) == 0; }
  std::uint32_t next_seed() { return ++seed_; }
  /// Once the steps or the seconds are spent, every input counts as undefined until this is called.
  void renew_budget();

  Tried run_on(const Sketch& sketch, const testbed::bundle::Input& input, std::int64_t steps, bool twice);
  Tried attempt(const Sketch& sketch, std::int64_t steps, bool twice = false);
  /// `base`, with a change to each of its arrays of values.
  Tried with_values(const Tried& base, const std::function<void(testbed::bundle::Fill&, bool)>& change,
                    std::int64_t steps = small_run);
  /// The best of a few sketches. The later ones stray further from what was asked for.
  Tried find(int style, std::int64_t low, std::int64_t high, int attempts = 16,
             std::int64_t steps = small_run);
  /// A small start, or the first input if the function has no use for one.
  Tried start(int style, std::int64_t high);
  /// Takes these sizes up the ladder in turn, each for as long as that gives the function more to do.
  Tried grow(Tried own, const std::vector<int>& sizes, std::int64_t max_size, std::int64_t steps);
  Tried grow_all(const Tried& own, std::int64_t max_size, std::int64_t steps);

 private:
  Tried find_first();
  /// A scalar is a bound, whatever the source suggests, if the work follows it: a float, or a count for
  /// std::fill.
  bool find_hidden_bounds();
  /// Gives each stride the least product of bounds with which the function touches the most elements,
  /// and none before the start of an array.
  void fit_strides();
  /// At a larger size a sum may overflow, a product vanish, or a divisor be 0.
  Tried attempt_in_any_style(Sketch sketch, std::int64_t steps);

  testbed::bundle::Oracle& oracle_;
  Roles roles_;
  Sketcher sketcher_;
  std::uint32_t seed_;
  std::map<std::string, int> faults_;
  unsigned unavoidable_ = 0;  ///< the blemishes of the best input
  std::int64_t min_run_ = 0, spent_ = 0;
  Stopwatch watch_;
  Tried first_;  ///< last, since finding it takes all the others
};

}  // namespace perceptile::translate
