#include "translate/tester/search.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "translate/tester/explorer.hpp"
#include "translate/tester/timed_inputs.hpp"

namespace perceptile::translate {
namespace {

using testbed::bundle::Fill;
using testbed::bundle::Footprint;
using testbed::bundle::Input;

constexpr std::int64_t all_cases = 40'000'000;  ///< steps, for the kept cases together

class InputSearch {
 public:
  InputSearch(testbed::bundle::Oracle& oracle, Roles roles, std::size_t branches, std::uint32_t seed)
      : explorer_(oracle, std::move(roles), seed), taken_(branches) {}

  FoundInputs run() {
    keep(explorer_.attempt(explorer_.first().sketch, std::max(small_run, 2 * explorer_.first().traced.steps),
                           true));
    const Tried balanced = add_large_cases();
    for (int style = 0; style < Sketch::styles; ++style) keep(explorer_.find(style, 1, 9));
    add_edges();
    add_special_values();
    cover_branches();
    add_irregular_cases();
    if (kept_.empty()) kept_.push_back(explorer_.first());
    std::ranges::stable_sort(
        kept_, {}, [](const Tried& own) { return std::pair(own.input.irregular, own.traced.steps); });
    FoundInputs found{{}, timed_inputs(explorer_, balanced), {}, {}};
    for (const Tried& own : kept_) found.cases.push_back(own.input);
    return found;
  }

  /// Those that `look` keeps, with budgets of their own.
  std::vector<Input> more(void (InputSearch::*look)(double), double number) {
    kept_.clear();
    kept_steps_ = 0;
    explorer_.renew_budget();
    if (explorer_.min_run() <= small_run) (this->*look)(number);
    std::vector<Input> inputs;
    inputs.reserve(kept_.size());
    for (const Tried& own : kept_) inputs.push_back(own.input);
    return inputs;
  }

  void beyond(double number) {
    const Tried least = explorer_.start(0, 1);
    for (const int size : sketcher_.growing(least.sketch)) {
      Sketch sketch = least.sketch;
      sketch.is_round = false;
      sketch.is_dense = true;
      sketch.sizes[size] = std::llround(number) + 1;
      if (kept_steps_ < all_cases / 2) keep(explorer_.attempt(sketch, all_cases));
    }
  }

  void around(double number) {
    const Tried small = explorer_.start(0, 3);
    const bool could_be_size = number == std::trunc(number) && number > 9 && number < max_searched_elements;
    for (const int size : could_be_size ? sketcher_.growing(small.sketch) : std::vector<int>{}) {
      for (const int past : {0, 1}) {
        Sketch sketch = small.sketch;
        sketch.is_round = false;
        sketch.sizes[size] = std::llround(number) + past;
        keep(explorer_.attempt(sketch, 2 * huge_run));
      }
    }
    const Tried base = explorer_.grow_all(small, 67, small_run / 10);
    for (std::size_t i = 0; i < roles_.uses.size(); ++i) {
      const Use& use = roles_.uses[i];
      if ((use.role != Role::value && use.role != Role::flag) || !use.enumerators.empty()) continue;
      for (const double value : {number, -number}) {
        Input input = base.input;
        input.arguments[i].value = value;
        input.arguments[i].fill.values = {value - 1, value, value + 1, 2 * value};
        input.arguments[i].fill.whole = input.arguments[i].fill.whole && value == std::trunc(value);
        keep(explorer_.run_on(base.sketch, input, small_run, true));
      }
    }
    // A search that starts from the number goes wrong only if every value is past it.
    for (const double value : number > 9 ? std::vector{number, -number} : std::vector<double>{}) {
      keep(explorer_.with_values(small, [&](Fill& fill, bool /*is_real*/) {
        fill = {Fill::Order::random, std::min(2 * value, 3 * value), std::max(2 * value, 3 * value), true,
                fill.seed};
      }));
    }
  }

 private:
  /// Ties, for rounding and for comparisons with the scalars, and what is not finite if the function asks.
  void add_special_values() {
    const Tried base = explorer_.grow_all(explorer_.start(1, 5), 259, small_run / 10);
    std::vector<double> ties = {-2.5, -1.5, -0.5, 0.5, 1.5, 2.5};
    for (const int scalar : sketcher_.scalars(Role::value))
      ties.push_back(base.input.arguments[scalar].value);
    for (const int flag : sketcher_.scalars(Role::flag)) ties.push_back(base.input.arguments[flag].value);
    keep(explorer_.with_values(base, [&](Fill& fill, bool is_real) {
      fill.values = ties;
      fill.whole = !is_real;
    }));
    if (!roles_.asks_if_finite) return;
    keep_if_defined(explorer_.with_values(base, [](Fill& fill, bool is_real) {
      if (is_real) fill.values = {std::nan(""), HUGE_VAL, -HUGE_VAL};
    }));
  }

  void keep(const Tried& own) {
    if (explorer_.is_fit(own)) keep_if_defined(own);
  }

  void keep_if_defined(Tried own) {
    if (own.blemishes >= undefined || (kept_steps_ > all_cases && kept_.size() > 1)) return;
    if ((explorer_.avoidable(own) & negative_index) != 0) own.input.irregular = true;
    for (std::size_t i = 0; i < own.traced.branches.size(); ++i)
      taken_[i] = taken_[i] || own.traced.branches[i] != 0;
    kept_steps_ += own.traced.steps;
    kept_.push_back(std::move(own));
  }

  /// Returns one that is large in every direction.
  Tried add_large_cases() {
    const Tried balanced = explorer_.grow_all(explorer_.start(1, 5), 8209, large_run);
    keep(balanced);
    keep(explorer_.grow_all(explorer_.start(0, 9), 4099, large_run / 2));
    keep(explorer_.grow_all(explorer_.start(2, 9), 259, medium_run));
    keep(explorer_.grow_all(explorer_.start(3, 9), 67, medium_run));
    Tried round = explorer_.start(0, 9);
    round.sketch.is_round = true;
    keep(explorer_.grow_all(explorer_.attempt(round.sketch, small_run), 1031, medium_run));
    const std::vector<int> sizes = sketcher_.growing(explorer_.first().sketch);
    Tried reduction;
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      const auto long_in = [&](const Tried& own, std::int64_t max_size, std::int64_t steps) {
        const std::vector<int> own_sizes = sketcher_.growing(own.sketch);
        Tried longer = explorer_.grow(own, {own_sizes[i % own_sizes.size()]}, max_size, steps);
        if (longer.traced.steps > own.traced.steps) keep(longer);
        return longer;
      };
      if (sizes.size() > 1) long_in(explorer_.start(static_cast<int>(i % 2), 3), 2053, large_run);
      if (sizes.size() > 3) continue;
      const Tried longest = long_in(explorer_.start(0, 1), sizes.size() == 1 ? 300007 : 70001, huge_run);
      if (1000 * longest.traced.total(&Footprint::written) < longest.traced.total(&Footprint::read))
        reduction = longest;
    }
    if (explorer_.is_fit(reduction)) add_long_reductions(reduction);
    return balanced;
  }

  /// Among random values an extreme comes early, and the errors of a sum that is too narrow cancel.
  void add_long_reductions(const Tried& base) {
    for (const Fill& values : {Fill{Fill::Order::ascending, 0, 1}, Fill{Fill::Order::ascending, 0, -1},
                               Fill{Fill::Order::random, 0.1, 3, false}}) {
      const auto change = [&](Fill& fill, bool is_real) {
        fill = {values.order, values.low, values.high, values.whole || !is_real, fill.seed};
      };
      keep(explorer_.with_values(base, change, huge_run));
    }
  }

  void add_edges() {
    Sketch ones = explorer_.first().sketch;
    std::ranges::fill(ones.sizes, 1);
    keep_if_defined(explorer_.attempt(ones, small_run, true));
    for (const int size : sketcher_.growing(explorer_.first().sketch)) {
      for (const std::int64_t value : {1, 0, -1}) {
        Sketch sketch = explorer_.first().sketch;
        sketch.sizes[size] = value;
        Tried own = explorer_.attempt(sketch, small_run, true);
        own.input.irregular = value <= 0;
        keep_if_defined(own);
      }
    }
  }

  void cover_branches() {
    const auto adds_to = [](const Tried& own, const std::vector<bool>& taken) {
      for (std::size_t i = 0; i < own.traced.branches.size(); ++i) {
        if (own.traced.branches[i] != 0 && !taken[i]) return true;
      }
      return false;
    };
    for (int i = 0;
         i < 400 && std::ranges::find(taken_, false) != taken_.end() && explorer_.min_run() < small_run;
         ++i) {
      const std::uint32_t seed = explorer_.next_seed();
      Sketch sketch = sketcher_.sketch(seed, i % Sketch::styles, i % 7 == 0 ? 0 : 1, i % 5 == 0 ? 40 : 6);
      sketch.is_wild = i % 4 != 0;
      if (i % 3 == 0 && !roles_.constants.empty()) {
        const double constant = roles_.constants[i / 3 % roles_.constants.size()];
        sketch.sizes[testbed::bundle::scramble(seed, 0) % sketch.sizes.size()] =
            std::llround(std::clamp(constant, 0.0, 1e5));
      }
      if (adds_to(explorer_.attempt(sketch, i % 3 == 0 ? large_run : small_run), taken_))
        keep_if_defined(explorer_.attempt(sketch, large_run, true));
    }
    // A branch that only small cases take has not met a second block.
    std::vector<bool> at_size(taken_.size());
    std::ranges::stable_sort(kept_, std::greater{}, [](const Tried& own) { return own.traced.steps; });
    int grown = 0;
    for (Tried own : std::vector(kept_)) {
      if (own.traced.steps < medium_run / 4 && explorer_.is_fit(own) && adds_to(own, at_size) && grown++ < 8)
        keep(own = explorer_.grow_all(own, 4099, medium_run * 2));
      for (std::size_t i = 0; i < own.traced.branches.size() && explorer_.is_fit(own); ++i)
        at_size[i] = at_size[i] || own.traced.branches[i] != 0;
    }
  }

  void add_irregular_cases() {
    const Tried small = explorer_.start(0, 9);
    const Tried medium = explorer_.grow_all(small, 2053, medium_run / 2);
    const auto add = [&](const std::function<void(Input&)>& change) {
      for (const Tried* base : {&medium, &small}) {
        Input input = base->input;
        input.irregular = true;
        change(input);
        const Tried own = explorer_.run_on(base->sketch, input, small_run, true);
        if ((explorer_.avoidable(own) & ~negative_index) == 0) return keep_if_defined(own);
      }
    };
    const std::vector<testbed::bundle::Parameter>& parameters = explorer_.parameters();
    const int count = static_cast<int>(parameters.size());
    add([&](Input& input) {
      for (int i = 0; i < count; ++i) input.arguments[i].shift = 1 + i % 2;
    });
    for (const int stride : sketcher_.scalars(Role::stride)) {
      for (const double value : {0, 1, -2}) add([&](Input& input) { input.arguments[stride].value = value; });
    }
    for (const int offset : sketcher_.scalars(Role::offset))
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

  Explorer explorer_;
  const Roles& roles_ = explorer_.roles();
  const Sketcher& sketcher_ = explorer_.sketcher();
  std::vector<bool> taken_;
  std::vector<Tried> kept_;
  std::int64_t kept_steps_ = 0;
};

}  // namespace

FoundInputs search_inputs(testbed::bundle::Oracle& oracle, Roles roles, std::size_t branches,
                          std::uint32_t seed) {
  const auto search = std::make_shared<InputSearch>(oracle, std::move(roles), branches, seed);
  FoundInputs found = search->run();
  found.around = [search](double number) { return search->more(&InputSearch::around, number); };
  found.beyond = [search](double number) { return search->more(&InputSearch::beyond, number); };
  return found;
}

}  // namespace perceptile::translate
