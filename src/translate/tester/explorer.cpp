#include "translate/tester/explorer.hpp"

#include <algorithm>
#include <array>

namespace perceptile::translate {
namespace {

using testbed::function::Fill;
using testbed::function::Footprint;
using testbed::function::Input;

/// Sizes just past a warp, a block and the limits of a grid.
constexpr auto boundary_sizes = std::to_array<std::int64_t>(
    {3, 5, 9, 17, 33, 67, 131, 259, 521, 1031, 2053, 4099, 8209, 16411, 33013, 70001, 140009, 300007});

constexpr std::int64_t max_budget = 60'000'000, max_search_steps = 250'000'000;
constexpr double max_search_seconds = 60;

}  // namespace

Explorer::Explorer(testbed::function::Oracle& oracle, Roles roles, std::uint32_t seed)
    : oracle_(oracle),
      roles_(std::move(roles)),
      generator_(oracle.function(), roles_),
      seed_(seed << 12U),
      first_(find_first()) {
  if (find_hidden_bounds()) first_ = find_first();
  fit_strides();
}

void Explorer::renew_budget() {
  spent_ = 0;
  watch_ = {};
}

Execution Explorer::run_on(const InputPlan& plan, const Input& input, std::int64_t steps, bool twice) {
  Execution execution{plan, input, {}};
  if (spent_ > max_search_steps || watch_.seconds() > max_search_seconds) return execution;
  auto question = oracle_.question(input, std::max(steps, min_budget_), max_searched_elements);
  question.twice = twice;
  execution.traced = oracle_.ask(std::move(question));
  spent_ += execution.traced.steps;
  if (!execution.traced.fault.empty()) return execution;
  const bool negative = std::ranges::any_of(execution.traced.arrays,
                                            [](const Footprint& array) { return array.extent.first < 0; });
  execution.defects = (execution.traced.not_finite ? not_finite : 0) | (negative ? negative_index : 0) |
                      (execution.traced.total(&Footprint::changed) == 0 ? no_effect : 0);
  for (Footprint& array : execution.traced.arrays)
    array = {array.extent, array.touched, array.read, array.written, array.changed, {}, {}, {}, {}};
  return execution;
}

Execution Explorer::execute(const InputPlan& plan, std::int64_t steps, bool twice) {
  return run_on(plan, generator_.input(plan), steps, twice);
}

Execution Explorer::with_values(const Execution& base, const std::function<void(Fill&, bool)>& change,
                                std::int64_t steps) {
  Input input = base.input;
  for (std::size_t i = 0; i < roles_.uses.size(); ++i) {
    const testbed::function::Parameter& parameter = parameters()[i];
    if (parameter.is_array && roles_.uses[i].role == Role::value && roles_.uses[i].enumerators.empty())
      change(input.arguments[i].fill, is_real(parameter.scalar()));
  }
  return run_on(base.plan, input, steps, true);
}

Execution Explorer::find(int style, std::int64_t low, std::int64_t high, int attempts, std::int64_t steps) {
  Execution best;
  for (int i = 0; i < attempts && !is_usable(best); ++i) {
    InputPlan plan =
        generator_.random_plan(++seed_, i < 8 ? (style + i / 2 * 2) % InputPlan::styles : i % 6, low, high);
    plan.is_power_of_two = i >= 4 && i % 3 == 0;
    plan.is_unconstrained = i >= 24 && i % 2 == 0;
    if (i >= 4 && i % 5 == 0) std::ranges::fill(plan.sizes, plan.sizes[0]);
    // Steps, paddings and the sides of windows are bounds too, and must be small beside the others.
    for (std::size_t at = 0; i >= 2 && at < plan.sizes.size(); ++at) {
      if (testbed::function::scramble(seed_, at) % 3 == 0) plan.sizes[at] = 1 + plan.sizes[at] % 2;
    }
    Execution execution = execute(plan, steps, true);
    if (execution.traced.too_large) high = std::max(low, (low + high) / 2);
    if (!execution.traced.fault.empty()) ++faults_[execution.traced.fault];
    if (execution.traced.steps > std::max(steps, min_budget_)) has_hit_step_limit_ = true;
    if (execution.defects < best.defects) best = std::move(execution);
  }
  return best;
}

Execution Explorer::start(int style, std::int64_t high) {
  const Execution execution = find(style, std::min<std::int64_t>(2, high), high);
  return is_usable(execution) ? execution : first_;
}

Execution Explorer::grow(Execution execution, const std::vector<int>& sizes, std::int64_t max_size,
                         std::int64_t steps) {
  const auto raise = [&](const std::vector<int>& raised) {
    InputPlan next = execution.plan;
    // The work may grow in jumps, as with tiles, so a small case looks several sizes ahead.
    for (int tries_left = execution.traced.steps < medium_budget / 10 ? 7 : 1;
         tries_left > 0 && 2 * execution.traced.steps <= steps; --tries_left) {
      for (const int size : raised) {
        const auto* next_size = std::ranges::upper_bound(boundary_sizes, next.sizes[size] * 3 / 2);
        if (next_size == boundary_sizes.end() || *next_size > max_size) return false;
        next.sizes[size] = *next_size;
      }
      Execution larger = execute_in_any_style(next, steps);
      if (!is_usable(larger)) return false;
      if (larger.traced.steps <= execution.traced.steps) continue;
      execution = std::move(larger);
      return true;
    }
    return false;
  };
  if (!is_usable(execution) || sizes.empty()) return execution;
  for (bool raised = true; raised;) {
    raised = false;
    for (const int size : sizes) raised = raise({size}) || raised;
    raised = raised || (sizes.size() > 1 && raise(sizes));
  }
  return execution;
}

Execution Explorer::grow_all(const Execution& execution, std::int64_t max_size, std::int64_t steps) {
  return is_usable(execution) ? grow(execution, generator_.growing(execution.plan), max_size, steps)
                              : execution;
}

Execution Explorer::find_first() {
  Execution best;
  const auto look = [&](std::int64_t low, std::int64_t high, int attempts,
                        std::int64_t steps = small_budget) {
    if (best.defects == 0) return;
    Execution execution = find(1, low, high, attempts, steps);
    if (execution.defects < best.defects) best = std::move(execution);
  };
  look(2, 9, 48);
  look(9, 40, 16);
  if (best.defects >= no_effect) look(32, 33, 32, large_budget);  // it may work on whole blocks of pixels
  if (best.defects >= no_effect) look(60, 1100, 12);
  if (best.defects >= no_effect && best.defects < undefined) look(70'000, 140'000, 4, huge_budget);
  if (best.defects >= no_effect && has_hit_step_limit_) {
    min_budget_ = max_budget;  // its loops may have large constant bounds
    look(1, 3, 3);
    min_budget_ = 2 * best.traced.steps;
  }
  if (best.defects >= undefined) {
    const auto& fault =
        std::ranges::max_element(faults_, {}, [](const auto& entry) { return entry.second; })->first;
    throw Refusal(0, "no input was found on which the function is well defined: it " + fault);
  }
  if (best.defects >= no_effect) throw Refusal(0, "it has no effect on any input that was tried");
  unavoidable_ = best.defects;
  return best;
}

bool Explorer::find_hidden_bounds() {
  bool found = false;
  for (std::size_t i = 0; i < roles_.uses.size() && min_budget_ < small_budget; ++i) {
    Use& use = roles_.uses[i];
    if (use.role == Role::bound || use.role == Role::unused || parameters()[i].is_array) continue;
    const auto touched_with = [&](double value) {
      Input input = first_.input;
      input.arguments[i].value = value;
      return run_on(first_.plan, input, large_budget, false).traced.total(&Footprint::touched);
    };
    const std::int64_t less = touched_with(1500);
    if (less < 1500 || touched_with(3000) < less * 3 / 2) continue;
    use.role = Role::bound;
    found = true;
  }
  return found;
}

void Explorer::fit_strides() {
  const std::vector<int> bounds = generator_.scalars(Role::bound);
  InputPlan plan = first_.plan;
  plan.is_dense = true;
  plan.is_power_of_two = false;
  plan.total = -1;
  std::vector<std::vector<int>> products{{}};
  for (const int bound : bounds) {
    // With primes for sizes, no two products are equal.
    plan.sizes[bound] = std::array{5, 3, 7, 2}.at((std::ranges::find(bounds, bound) - bounds.begin()) % 4);
    for (std::size_t i = 0, count = products.size(); i < count && products.size() < 64; ++i) {
      if (products[i].size() < 3) products.emplace_back(products[i]).push_back(bound);
    }
  }
  std::vector<int> strides = generator_.scalars(Role::stride);
  std::ranges::reverse(strides);
  for (const int stride : strides) {
    std::tuple<bool, std::int64_t, double> best{false, 0, 0};
    std::vector<int> chosen;
    for (const std::vector<int>& product : products) {
      generator_.spans[stride] = product;
      const Execution execution = execute(plan, small_budget);
      const bool is_within = (avoidable(execution) & (negative_index | undefined)) == 0;
      const std::tuple priority(is_within, execution.traced.total(&Footprint::touched),
                                -execution.input.arguments[stride].value);
      if (priority <= best) continue;
      best = priority;
      chosen = product;
    }
    generator_.spans[stride] = chosen;
  }
}

Execution Explorer::execute_in_any_style(InputPlan plan, std::int64_t steps) {
  Execution execution;
  for (const int style : {plan.style, 0, 2, 5}) {
    plan.style = style;
    execution = execute(plan, steps);
    if (execution.traced.too_large || is_usable(execution)) break;
  }
  return execution;
}

}  // namespace perceptile::translate
