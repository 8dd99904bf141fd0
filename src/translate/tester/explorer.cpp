#include "translate/tester/explorer.hpp"

#include <algorithm>
#include <array>

namespace perceptile::translate {
namespace {

using testbed::bundle::Fill;
using testbed::bundle::Footprint;
using testbed::bundle::Input;

/// Just past warps, blocks and the limits of grids.
constexpr auto awkward_sizes = std::to_array<std::int64_t>(
    {3, 5, 9, 17, 33, 67, 131, 259, 521, 1031, 2053, 4099, 8209, 16411, 33013, 70001, 140009, 300007});

constexpr std::int64_t longest_run = 60'000'000, whole_search = 250'000'000;
constexpr double max_search_seconds = 60;

}  // namespace

Explorer::Explorer(testbed::bundle::Oracle& oracle, Roles roles, std::uint32_t seed)
    : oracle_(oracle),
      roles_(std::move(roles)),
      sketcher_(oracle.function(), roles_),
      seed_(seed << 12U),
      first_(find_first()) {
  if (find_hidden_bounds()) first_ = find_first();
  fit_strides();
}

void Explorer::renew_budget() {
  spent_ = 0;
  watch_ = {};
}

Tried Explorer::run_on(const Sketch& sketch, const Input& input, std::int64_t steps, bool twice) {
  Tried own{sketch, input, {}};
  if (spent_ > whole_search || watch_.seconds() > max_search_seconds) return own;
  auto question = oracle_.question(input, std::max(steps, min_run_), max_searched_elements);
  question.twice = twice;
  own.traced = oracle_.ask(std::move(question));
  spent_ += own.traced.steps;
  if (!own.traced.fault.empty()) return own;
  const bool negative =
      std::ranges::any_of(own.traced.arrays, [](const Footprint& array) { return array.extent.first < 0; });
  own.blemishes = (own.traced.not_finite ? not_finite : 0) | (negative ? negative_index : 0) |
                  (own.traced.total(&Footprint::changed) == 0 ? no_effect : 0);
  for (Footprint& array : own.traced.arrays)
    array = {array.extent, array.touched, array.read, array.written, array.changed, {}, {}, {}, {}};
  return own;
}

Tried Explorer::attempt(const Sketch& sketch, std::int64_t steps, bool twice) {
  return run_on(sketch, sketcher_.input(sketch), steps, twice);
}

Tried Explorer::with_values(const Tried& base, const std::function<void(Fill&, bool)>& change,
                            std::int64_t steps) {
  Input input = base.input;
  for (std::size_t i = 0; i < roles_.uses.size(); ++i) {
    const testbed::bundle::Parameter& parameter = parameters()[i];
    if (parameter.is_array && roles_.uses[i].role == Role::value && roles_.uses[i].enumerators.empty())
      change(input.arguments[i].fill, is_real(parameter.scalar()));
  }
  return run_on(base.sketch, input, steps, true);
}

Tried Explorer::find(int style, std::int64_t low, std::int64_t high, int attempts, std::int64_t steps) {
  Tried best;
  for (int i = 0; i < attempts && !is_fit(best); ++i) {
    Sketch sketch =
        sketcher_.sketch(++seed_, i < 8 ? (style + i / 2 * 2) % Sketch::styles : i % 6, low, high);
    sketch.is_round = i >= 4 && i % 3 == 0;
    sketch.is_wild = i >= 24 && i % 2 == 0;
    if (i >= 4 && i % 5 == 0) std::ranges::fill(sketch.sizes, sketch.sizes[0]);
    // Steps, paddings and the sides of windows are bounds too, and must be small beside the others.
    for (std::size_t at = 0; i >= 2 && at < sketch.sizes.size(); ++at) {
      if (testbed::bundle::scramble(seed_, at) % 3 == 0) sketch.sizes[at] = 1 + sketch.sizes[at] % 2;
    }
    Tried own = attempt(sketch, steps, true);
    if (own.traced.too_large) high = std::max(low, (low + high) / 2);
    if (!own.traced.fault.empty()) ++faults_[own.traced.fault];
    if (own.blemishes < best.blemishes) best = std::move(own);
  }
  return best;
}

Tried Explorer::start(int style, std::int64_t high) {
  const Tried own = find(style, std::min<std::int64_t>(2, high), high);
  return is_fit(own) ? own : first_;
}

Tried Explorer::grow(Tried own, const std::vector<int>& sizes, std::int64_t max_size, std::int64_t steps) {
  const auto raise = [&](const std::vector<int>& raised) {
    Sketch next = own.sketch;
    // The work may go up in steps, as over tiles, so a small case looks several rungs ahead.
    for (int rungs = own.traced.steps < medium_run / 10 ? 7 : 1; rungs > 0 && 2 * own.traced.steps <= steps;
         --rungs) {
      for (const int size : raised) {
        const auto* rung = std::ranges::upper_bound(awkward_sizes, next.sizes[size] * 3 / 2);
        if (rung == awkward_sizes.end() || *rung > max_size) return false;
        next.sizes[size] = *rung;
      }
      Tried larger = attempt_in_any_style(next, steps);
      if (!is_fit(larger)) return false;
      if (larger.traced.steps <= own.traced.steps) continue;
      own = std::move(larger);
      return true;
    }
    return false;
  };
  if (!is_fit(own) || sizes.empty()) return own;
  for (bool raised = true; raised;) {
    raised = false;
    for (const int size : sizes) raised = raise({size}) || raised;
    raised = raised || (sizes.size() > 1 && raise(sizes));
  }
  return own;
}

Tried Explorer::grow_all(const Tried& own, std::int64_t max_size, std::int64_t steps) {
  return is_fit(own) ? grow(own, sketcher_.growing(own.sketch), max_size, steps) : own;
}

Tried Explorer::find_first() {
  Tried best;
  const auto look = [&](std::int64_t low, std::int64_t high, int attempts, std::int64_t steps = small_run) {
    if (best.blemishes == 0) return;
    Tried own = find(1, low, high, attempts, steps);
    if (own.blemishes < best.blemishes) best = std::move(own);
  };
  look(2, 9, 48);
  look(9, 40, 16);
  if (best.blemishes >= no_effect) look(60, 1100, 12);
  if (best.blemishes >= no_effect && best.blemishes < undefined) look(70'000, 140'000, 4, huge_run);
  if (best.blemishes >= no_effect && faults_.contains("does not end")) {
    min_run_ = longest_run;  // its loops may have large constant bounds
    look(1, 3, 3);
    min_run_ = 2 * best.traced.steps;
  }
  if (best.blemishes >= undefined) {
    const auto& fault =
        std::ranges::max_element(faults_, {}, [](const auto& entry) { return entry.second; })->first;
    throw Refusal(0, "no input was found on which the function is well defined: it " + fault);
  }
  if (best.blemishes >= no_effect) throw Refusal(0, "it has no effect on any input that was tried");
  unavoidable_ = best.blemishes;
  return best;
}

bool Explorer::find_hidden_bounds() {
  bool found = false;
  for (std::size_t i = 0; i < roles_.uses.size() && min_run_ < small_run; ++i) {
    Use& use = roles_.uses[i];
    if (use.role == Role::bound || use.role == Role::unused || parameters()[i].is_array) continue;
    const auto touched_with = [&](double value) {
      Input input = first_.input;
      input.arguments[i].value = value;
      return run_on(first_.sketch, input, large_run, false).traced.total(&Footprint::touched);
    };
    const std::int64_t less = touched_with(1500);
    if (less < 1500 || touched_with(3000) < less * 3 / 2) continue;
    use.role = Role::bound;
    found = true;
  }
  return found;
}

void Explorer::fit_strides() {
  const std::vector<int> bounds = sketcher_.scalars(Role::bound);
  Sketch sketch = first_.sketch;
  sketch.is_dense = true;
  sketch.is_round = false;
  sketch.total = -1;
  std::vector<std::vector<int>> products{{}};
  for (const int bound : bounds) {
    // With primes for sizes, no two products are equal.
    sketch.sizes[bound] = std::array{5, 3, 7, 2}.at((std::ranges::find(bounds, bound) - bounds.begin()) % 4);
    for (std::size_t i = 0, count = products.size(); i < count && products.size() < 64; ++i) {
      if (products[i].size() < 3) products.emplace_back(products[i]).push_back(bound);
    }
  }
  std::vector<int> strides = sketcher_.scalars(Role::stride);
  std::ranges::reverse(strides);
  for (const int stride : strides) {
    std::tuple<bool, std::int64_t, double> best{false, 0, 0};
    std::vector<int> chosen;
    for (const std::vector<int>& product : products) {
      sketcher_.spans[stride] = product;
      const Tried own = attempt(sketch, small_run);
      const bool is_within = (avoidable(own) & (negative_index | undefined)) == 0;
      const std::tuple merit(is_within, own.traced.total(&Footprint::touched),
                             -own.input.arguments[stride].value);
      if (merit <= best) continue;
      best = merit;
      chosen = product;
    }
    sketcher_.spans[stride] = chosen;
  }
}

Tried Explorer::attempt_in_any_style(Sketch sketch, std::int64_t steps) {
  Tried own;
  for (const int style : {sketch.style, 0, 2, 5}) {
    sketch.style = style;
    own = attempt(sketch, steps);
    if (own.traced.too_large || is_fit(own)) break;
  }
  return own;
}

}  // namespace perceptile::translate
