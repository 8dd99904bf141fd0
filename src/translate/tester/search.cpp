#include "translate/tester/search.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "testbed/function/expectation.hpp"
#include "translate/tester/explorer.hpp"

namespace perceptile::translate {
namespace {

using testbed::function::Fill;
using testbed::function::Footprint;
using testbed::function::Input;

constexpr std::int64_t max_total_steps = 40'000'000;  ///< for the kept cases together

constexpr double max_timed_bytes = 6e8;

/// Scales up a large case for timing, by how its work and its arrays grow when its sizes double.
std::vector<Input> timed_inputs(testbed::function::Oracle& oracle, Explorer& explorer,
                                const Execution& balanced) {
  std::vector<int> sizes = explorer.generator().growing(balanced.plan);
  std::erase_if(sizes, [&](int size) { return balanced.plan.sizes[size] < 9; });
  int style = 0;
  const auto scaled = [&](double factor) {
    InputPlan plan = balanced.plan;
    plan.is_dense = true;
    plan.style = style;
    for (const int size : sizes) {
      const std::int64_t scaled_size = std::llround(static_cast<double>(plan.sizes[size]) * factor);
      plan.sizes[size] = scaled_size >= 256 ? scaled_size / 32 * 32 : scaled_size;
    }
    return plan;
  };
  // The memory of a case, as a share of the limit for a timed one.
  const auto memory_share = [&](const Execution& execution) {
    double bytes = 0;
    double longest = 0;
    for (std::size_t i = 0; i < execution.traced.arrays.size(); ++i) {
      bytes += static_cast<double>(execution.traced.arrays[i].extent.count * explorer.parameters()[i].bytes);
      longest = std::max(longest, static_cast<double>(execution.traced.arrays[i].extent.count));
    }
    return std::max(bytes / max_timed_bytes, 2 * longest / testbed::function::max_case_elements);
  };
  const auto is_usable = [&] { return explorer.is_usable(explorer.execute(scaled(1), large_budget)); };
  // Whole numbers keep sums exact. Where the terms round anyway, so few values would make their errors add up
  // in one direction, which rounding at random does not show.
  if (is_usable() &&
      testbed::function::Expectation(oracle, explorer.generator().input(scaled(1))).has_spread())
    style = 1;
  if (!is_usable()) style = balanced.plan.style;
  const Execution half = explorer.execute(scaled(0.5), large_budget);
  const Execution whole = explorer.execute(scaled(1), large_budget);
  if (!explorer.is_usable(half) || !explorer.is_usable(whole) ||
      whole.traced.steps < half.traced.steps * 5 / 4)
    return {balanced.input};
  const auto factor_for = [](double goal, double before, double now) {
    return now > before ? std::pow(goal / now, 1 / std::log2(now / before)) : HUGE_VAL;
  };
  std::vector<Input> inputs;
  for (const double share : {1.0, 0.25, 0.03}) {
    inputs.push_back(explorer.generator().input(scaled(std::min(
        factor_for(share * 0.7 * testbed::function::max_case_steps, half.traced.steps, whole.traced.steps),
        factor_for(share, memory_share(half), memory_share(whole))))));
  }
  inputs.push_back(balanced.input);
  return inputs;
}

class InputSearch {
 public:
  InputSearch(testbed::function::Oracle& oracle, Roles roles, std::size_t branches, std::uint32_t seed)
      : oracle_(oracle), explorer_(oracle, std::move(roles), seed), taken_(branches) {}

  FoundInputs run() {
    keep(explorer_.execute(explorer_.first().plan, std::max(small_budget, 2 * explorer_.first().traced.steps),
                           true));
    const Execution balanced = add_large_cases();
    for (int style = 0; style < InputPlan::styles; ++style) keep(explorer_.find(style, 1, 9));
    add_edges();
    add_special_values();
    cover_branches();
    add_irregular_cases();
    if (kept_.empty()) kept_.push_back(explorer_.first());
    std::ranges::stable_sort(kept_, {}, [](const Execution& execution) {
      return std::pair(execution.input.irregular, execution.traced.steps);
    });
    FoundInputs found{.cases = {}, .timed = timed_inputs(oracle_, explorer_, balanced), .around = {}};
    for (const Execution& execution : kept_) found.cases.push_back(execution.input);
    return found;
  }

  /// Searches with fresh budgets, and returns the inputs that it keeps.
  std::vector<Input> more(double number) {
    kept_.clear();
    kept_steps_ = 0;
    explorer_.renew_budget();
    if (explorer_.min_budget() <= small_budget) around(number);
    std::vector<Input> inputs;
    inputs.reserve(kept_.size());
    for (const Execution& execution : kept_) inputs.push_back(execution.input);
    return inputs;
  }

  void around(double number) {
    const Execution small = explorer_.start(0, 3);
    const bool could_be_size = number == std::trunc(number) && number > 9 && number < max_searched_elements;
    for (const int size : could_be_size ? generator_.growing(small.plan) : std::vector<int>{}) {
      for (const int past : {0, 1}) {
        InputPlan plan = small.plan;
        plan.is_power_of_two = false;
        plan.sizes[size] = std::llround(number) + past;
        keep(explorer_.execute(plan, 2 * huge_budget));
      }
    }
    const Execution base = explorer_.grow_all(small, 67, small_budget / 10);
    for (std::size_t i = 0; i < roles_.uses.size(); ++i) {
      const Use& use = roles_.uses[i];
      if ((use.role != Role::value && use.role != Role::flag) || !use.enumerators.empty()) continue;
      for (const double value : {number, -number}) {
        Input input = base.input;
        input.arguments[i].value = value;
        input.arguments[i].fill.values = {value - 1, value, value + 1, 2 * value};
        input.arguments[i].fill.whole = input.arguments[i].fill.whole && value == std::trunc(value);
        keep(explorer_.run_on(base.plan, input, small_budget, true));
      }
    }
    // A search that starts from the number goes wrong only if every value is past it.
    for (const double value : number > 9 ? std::vector{number, -number} : std::vector<double>{}) {
      keep(explorer_.with_values(small, [&](Fill& fill, bool /*is_real*/) {
        fill = {.order = Fill::Order::random,
                .low = std::min(2 * value, 3 * value),
                .high = std::max(2 * value, 3 * value),
                .whole = true,
                .seed = fill.seed};
      }));
    }
  }

 private:
  /// Adds ties, for rounding and for comparisons with the scalars, and NaN and infinities if the function
  /// tests for them.
  void add_special_values() {
    const Execution base = explorer_.grow_all(explorer_.start(1, 5), 259, small_budget / 10);
    std::vector<double> ties = {-2.5, -1.5, -0.5, 0.5, 1.5, 2.5};
    for (const int scalar : generator_.scalars(Role::value))
      ties.push_back(base.input.arguments[scalar].value);
    for (const int flag : generator_.scalars(Role::flag)) ties.push_back(base.input.arguments[flag].value);
    keep(explorer_.with_values(base, [&](Fill& fill, bool is_real) {
      fill.values = ties;
      fill.whole = !is_real;
    }));
    if (!roles_.tests_for_finite) return;
    keep_if_defined(explorer_.with_values(base, [](Fill& fill, bool is_real) {
      if (is_real) fill.values = {std::nan(""), HUGE_VAL, -HUGE_VAL};
    }));
  }

  void keep(const Execution& execution) {
    if (explorer_.is_usable(execution)) keep_if_defined(execution);
  }

  void keep_if_defined(Execution execution) {
    if (execution.defects >= undefined || (kept_steps_ > max_total_steps && kept_.size() > 1)) return;
    if ((explorer_.avoidable(execution) & negative_index) != 0) execution.input.irregular = true;
    for (std::size_t i = 0; i < execution.traced.branches.size(); ++i)
      taken_[i] = taken_[i] || execution.traced.branches[i] != 0;
    kept_steps_ += execution.traced.steps;
    kept_.push_back(std::move(execution));
  }

  /// Returns the case that is large in every dimension.
  Execution add_large_cases() {
    const Execution balanced = explorer_.grow_all(explorer_.start(1, 5), 8209, large_budget);
    keep(balanced);
    keep(explorer_.grow_all(explorer_.start(0, 9), 4099, large_budget / 2));
    keep(explorer_.grow_all(explorer_.start(2, 9), 259, medium_budget));
    keep(explorer_.grow_all(explorer_.start(3, 9), 67, medium_budget));
    Execution round = explorer_.start(0, 9);
    round.plan.is_power_of_two = true;
    keep(explorer_.grow_all(explorer_.execute(round.plan, small_budget), 1031, medium_budget));
    const std::vector<int> sizes = generator_.growing(explorer_.first().plan);
    Execution reduction;
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      const auto long_in = [&](const Execution& execution, std::int64_t max_size, std::int64_t steps) {
        const std::vector<int> growing_sizes = generator_.growing(execution.plan);
        Execution longer =
            explorer_.grow(execution, {growing_sizes[i % growing_sizes.size()]}, max_size, steps);
        if (longer.traced.steps > execution.traced.steps) keep(longer);
        return longer;
      };
      if (sizes.size() > 1) long_in(explorer_.start(static_cast<int>(i % 2), 3), 2053, large_budget);
      if (sizes.size() > 3) continue;
      const Execution longest =
          long_in(explorer_.start(0, 1), sizes.size() == 1 ? 300007 : 70001, huge_budget);
      if (1000 * longest.traced.total(&Footprint::written) < longest.traced.total(&Footprint::read))
        reduction = longest;
    }
    if (explorer_.is_usable(reduction)) add_long_reductions(reduction);
    return balanced;
  }

  /// Among random values an extreme comes early, and the errors of a sum that is too narrow cancel.
  void add_long_reductions(const Execution& base) {
    for (const Fill& values : {Fill{Fill::Order::ascending, 0, 1}, Fill{Fill::Order::ascending, 0, -1},
                               Fill{.order = Fill::Order::random, .low = 0.1, .high = 3, .whole = false}}) {
      const auto change = [&](Fill& fill, bool is_real) {
        fill = {.order = values.order,
                .low = values.low,
                .high = values.high,
                .whole = values.whole || !is_real,
                .seed = fill.seed};
      };
      keep(explorer_.with_values(base, change, huge_budget));
    }
  }

  void add_edges() {
    InputPlan ones = explorer_.first().plan;
    std::ranges::fill(ones.sizes, 1);
    keep_if_defined(explorer_.execute(ones, small_budget, true));
    for (const int size : generator_.growing(explorer_.first().plan)) {
      for (const std::int64_t value : {1, 0, -1}) {
        InputPlan plan = explorer_.first().plan;
        plan.sizes[size] = value;
        Execution execution = explorer_.execute(plan, small_budget, true);
        execution.input.irregular = value <= 0;
        keep_if_defined(execution);
      }
    }
  }

  void cover_branches() {
    const auto adds_to = [](const Execution& execution, const std::vector<bool>& taken) {
      for (std::size_t i = 0; i < execution.traced.branches.size(); ++i) {
        if (execution.traced.branches[i] != 0 && !taken[i]) return true;
      }
      return false;
    };
    for (int i = 0;
         i < 400 && std::ranges::find(taken_, false) != taken_.end() && explorer_.min_budget() < small_budget;
         ++i) {
      const std::uint32_t seed = explorer_.next_seed();
      InputPlan plan =
          generator_.random_plan(seed, i % InputPlan::styles, i % 7 == 0 ? 0 : 1, i % 5 == 0 ? 40 : 6);
      plan.is_unconstrained = i % 4 != 0;
      if (i % 3 == 0 && !roles_.constants.empty()) {
        const double constant = roles_.constants[i / 3 % roles_.constants.size()];
        plan.sizes[testbed::function::scramble(seed, 0) % plan.sizes.size()] =
            std::llround(std::clamp(constant, 0.0, 1e5));
      }
      if (adds_to(explorer_.execute(plan, i % 3 == 0 ? large_budget : small_budget), taken_))
        keep_if_defined(explorer_.execute(plan, large_budget, true));
    }
    // A branch that only small cases take would never be tested with more than one block.
    std::vector<bool> at_size(taken_.size());
    std::ranges::stable_sort(kept_, std::greater{},
                             [](const Execution& execution) { return execution.traced.steps; });
    int grown = 0;
    for (Execution execution : std::vector(kept_)) {
      if (execution.traced.steps < medium_budget / 4 && explorer_.is_usable(execution) &&
          adds_to(execution, at_size) && grown++ < 8)
        keep(execution = explorer_.grow_all(execution, 4099, medium_budget * 2));
      for (std::size_t i = 0; i < execution.traced.branches.size() && explorer_.is_usable(execution); ++i)
        at_size[i] = at_size[i] || execution.traced.branches[i] != 0;
    }
  }

  void add_irregular_cases() {
    const Execution small = explorer_.start(0, 9);
    const Execution medium = explorer_.grow_all(small, 2053, medium_budget / 2);
    const auto add = [&](const std::function<void(Input&)>& change) {
      for (const Execution* base : {&medium, &small}) {
        Input input = base->input;
        input.irregular = true;
        change(input);
        const Execution execution = explorer_.run_on(base->plan, input, small_budget, true);
        if ((explorer_.avoidable(execution) & ~negative_index) == 0) return keep_if_defined(execution);
      }
    };
    const std::vector<testbed::function::Parameter>& parameters = explorer_.parameters();
    const int count = static_cast<int>(parameters.size());
    add([&](Input& input) {
      for (int i = 0; i < count; ++i) input.arguments[i].shift = 1 + i % 2;
    });
    for (const int stride : generator_.scalars(Role::stride)) {
      for (const double value : {0, 1, -2}) add([&](Input& input) { input.arguments[stride].value = value; });
    }
    for (const int offset : generator_.scalars(Role::offset))
      add([&](Input& input) { input.arguments[offset].value = -3; });
    int pairs = 0;
    for (int i = 0; i < count; ++i) {
      if (parameters[i].is_array && roles_.uses[i].role >= Role::offset)
        add([&](Input& input) {
          input.arguments[i].fill = {{}, 0, roles_.uses[i].role == Role::bound ? 9.0 : 999.0};
        });
      for (int other = 0; other < count && medium.traced.arrays[i].written > 0; ++other) {
        const Footprint& its = medium.traced.arrays[other];
        if (!parameters[i].can_overlap(parameters[other]) || its.touched == 0 ||
            (its.written > 0 && other <= i) || roles_.uses[i].is_restricted ||
            roles_.uses[other].is_restricted || ++pairs > 8)
          continue;
        for (const std::int64_t shift : {0, 1, -2})
          add([&](Input& input) { input.arguments[i] = {.within = other, .shift = shift}; });
      }
    }
  }

  testbed::function::Oracle& oracle_;
  Explorer explorer_;
  const Roles& roles_ = explorer_.roles();
  const InputGenerator& generator_ = explorer_.generator();
  std::vector<bool> taken_;
  std::vector<Execution> kept_;
  std::int64_t kept_steps_ = 0;
};

}  // namespace

FoundInputs search_inputs(testbed::function::Oracle& oracle, Roles roles, std::size_t branches,
                          std::uint32_t seed) {
  const auto search = std::make_shared<InputSearch>(oracle, std::move(roles), branches, seed);
  FoundInputs found = search->run();
  found.around = [search](double number) { return search->more(number); };
  return found;
}

}  // namespace perceptile::translate
