#include "translate/tester/search.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>

#include "train/stopwatch.hpp"
#include "translate/tester/sketch.hpp"

namespace perceptile::translate {
namespace {

using testbed::bundle::Fill;
using testbed::bundle::Footprint;
using testbed::bundle::Input;
using testbed::bundle::Traced;

/// Just past warps, blocks and the limits of grids.
constexpr auto awkward_sizes = std::to_array<std::int64_t>(
    {3, 5, 9, 17, 33, 67, 131, 259, 521, 1031, 2053, 4099, 8209, 16411, 33013, 70001, 140009, 300007});

// Budgets, in the oracle's steps.
constexpr std::int64_t small_run = 200'000, medium_run = 100'000, large_run = 1'000'000, huge_run = 4'000'000;
constexpr std::int64_t longest_run = 60'000'000, whole_search = 250'000'000, all_cases = 40'000'000;
constexpr std::int64_t most_searched_elements = 1 << 22;
constexpr double most_search_seconds = 60, most_timed_bytes = 6e8;

/// What makes an input a worse case, the gravest last.
enum Blemish : std::uint8_t { not_finite = 1, negative_index = 2, no_effect = 4, undefined = 8 };

struct Tried {
  Sketch sketch;
  Input input;
  Traced traced;
  unsigned blemishes = undefined;
};

class InputSearch {
 public:
  InputSearch(testbed::bundle::Oracle& oracle, Roles roles, std::size_t branches, std::uint32_t seed)
      : oracle_(oracle),
        roles_(std::move(roles)),
        sketcher_(oracle.function(), roles_),
        seed_(seed << 12U),
        taken_(branches) {}

  FoundInputs run() {
    first_ = find_first();
    if (find_hidden_bounds()) first_ = find_first();
    const Tried& first = first_;
    fit_strides(first);
    keep(attempt(first.sketch, std::max(small_run, 2 * first.traced.steps), true));
    const Tried balanced = add_large_cases(first);
    for (int style = 0; style < Sketch::styles; ++style) keep(find(style, 1, 9));
    add_edges(first);
    add_special_values(first);
    cover_branches();
    add_irregular_cases(first);
    if (kept_.empty()) kept_.push_back(first);
    std::ranges::stable_sort(
        kept_, {}, [](const Tried& own) { return std::pair(own.input.irregular, own.traced.steps); });
    FoundInputs found{{}, timed_inputs(balanced), {}, {}};
    for (const Tried& own : kept_) found.cases.push_back(own.input);
    return found;
  }

  /// Those that `look` keeps, with budgets of their own.
  std::vector<Input> more(void (InputSearch::*look)(double), double number) {
    kept_.clear();
    spent_ = kept_steps_ = 0;
    watch_ = {};
    if (least_run_ <= small_run) (this->*look)(number);
    std::vector<Input> inputs;
    inputs.reserve(kept_.size());
    for (const Tried& own : kept_) inputs.push_back(own.input);
    return inputs;
  }

  void beyond(double number) {
    const Tried least = start(0, 1, first_);
    for (const int size : sketcher_.growing(least.sketch)) {
      Sketch sketch = least.sketch;
      sketch.is_round = false;
      sketch.is_dense = true;
      sketch.sizes[size] = std::llround(number) + 1;
      if (kept_steps_ < all_cases / 2) keep(attempt(sketch, all_cases));
    }
  }

  void around(double number) {
    const Tried small = start(0, 3, first_);
    const bool could_be_size = number == std::trunc(number) && number > 9 && number < most_searched_elements;
    for (const int size : could_be_size ? sketcher_.growing(small.sketch) : std::vector<int>{}) {
      for (const int past : {0, 1}) {
        Sketch sketch = small.sketch;
        sketch.is_round = false;
        sketch.sizes[size] = std::llround(number) + past;
        keep(attempt(sketch, 2 * huge_run));
      }
    }
    const Tried base = grow_all(small, 67, small_run / 10);
    for (std::size_t i = 0; i < roles_.uses.size(); ++i) {
      const Use& use = roles_.uses[i];
      if ((use.role != Role::value && use.role != Role::flag) || !use.enumerators.empty()) continue;
      for (const double value : {number, -number}) {
        Input input = base.input;
        input.arguments[i].value = value;
        input.arguments[i].fill.values = {value - 1, value, value + 1, 2 * value};
        input.arguments[i].fill.whole = input.arguments[i].fill.whole && value == std::trunc(value);
        keep(run_on(base.sketch, input, small_run, true));
      }
    }
    // A search that starts from the number goes wrong only if every value is past it.
    for (const double value : number > 9 ? std::vector{number, -number} : std::vector<double>{}) {
      keep(with_values(small, [&](Fill& fill, bool /*is_real*/) {
        fill = {Fill::Order::random, std::min(2 * value, 3 * value), std::max(2 * value, 3 * value), true,
                fill.seed};
      }));
    }
  }

 private:
  /// `base`, with a change to each of its arrays of values.
  Tried with_values(const Tried& base, const std::function<void(Fill&, bool)>& change,
                    std::int64_t steps = small_run) {
    Input input = base.input;
    for (std::size_t i = 0; i < roles_.uses.size(); ++i) {
      const testbed::bundle::Parameter& parameter = oracle_.function().parameters[i];
      if (parameter.is_array && roles_.uses[i].role == Role::value && roles_.uses[i].enumerators.empty())
        change(input.arguments[i].fill, is_real(parameter.scalar()));
    }
    return run_on(base.sketch, input, steps, true);
  }

  /// Ties, for rounding and for comparisons with the scalars, and what is not finite if the function asks.
  void add_special_values(const Tried& first) {
    const Tried base = grow_all(start(1, 5, first), 259, small_run / 10);
    std::vector<double> ties = {-2.5, -1.5, -0.5, 0.5, 1.5, 2.5};
    for (const int scalar : sketcher_.scalars(Role::value))
      ties.push_back(base.input.arguments[scalar].value);
    for (const int flag : sketcher_.scalars(Role::flag)) ties.push_back(base.input.arguments[flag].value);
    keep(with_values(base, [&](Fill& fill, bool is_real) {
      fill.values = ties;
      fill.whole = !is_real;
    }));
    if (!roles_.asks_if_finite) return;
    keep_if_defined(with_values(base, [](Fill& fill, bool is_real) {
      if (is_real) fill.values = {std::nan(""), HUGE_VAL, -HUGE_VAL};
    }));
  }

  Tried run_on(const Sketch& sketch, const Input& input, std::int64_t steps, bool twice) {
    Tried own{sketch, input, {}};
    if (spent_ > whole_search || watch_.seconds() > most_search_seconds) return own;
    auto question = oracle_.question(input, std::max(steps, least_run_), most_searched_elements);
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

  Tried attempt(const Sketch& sketch, std::int64_t steps, bool twice = false) {
    return run_on(sketch, sketcher_.input(sketch), steps, twice);
  }

  [[nodiscard]] bool is_fit(const Tried& own) const { return (own.blemishes & ~unavoidable_) == 0; }

  void keep(const Tried& own) {
    if (is_fit(own)) keep_if_defined(own);
  }

  void keep_if_defined(Tried own) {
    if (own.blemishes >= undefined || (kept_steps_ > all_cases && kept_.size() > 1)) return;
    if ((own.blemishes & negative_index & ~unavoidable_) != 0) own.input.irregular = true;
    for (std::size_t i = 0; i < own.traced.branches.size(); ++i)
      taken_[i] = taken_[i] || own.traced.branches[i] != 0;
    kept_steps_ += own.traced.steps;
    kept_.push_back(std::move(own));
  }

  /// The best of a few sketches. The later ones stray further from what was asked for.
  Tried find(int style, std::int64_t low, std::int64_t high, int attempts = 16,
             std::int64_t steps = small_run) {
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

  Tried find_first() {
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
      least_run_ = longest_run;  // its loops may have large constant bounds
      look(1, 3, 3);
      least_run_ = 2 * best.traced.steps;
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

  /// A scalar is a bound, whatever the source suggests, if the work follows it: a float, or a count for
  /// std::fill.
  bool find_hidden_bounds() {
    bool found = false;
    for (std::size_t i = 0; i < roles_.uses.size() && least_run_ < small_run; ++i) {
      Use& use = roles_.uses[i];
      if (use.role == Role::bound || use.role == Role::unused || oracle_.function().parameters[i].is_array)
        continue;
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

  /// Gives each stride the least product of bounds with which the function touches the most elements,
  /// and none before the start of an array.
  void fit_strides(const Tried& first) {
    const std::vector<int> bounds = sketcher_.scalars(Role::bound);
    Sketch sketch = first.sketch;
    sketch.is_dense = true;
    sketch.is_round = false;
    sketch.total = -1;
    std::vector<std::vector<int>> products{{}};
    for (const int bound : bounds) {
      // With primes for sizes, no two products are equal.
      sketch.sizes[bound] =
          std::array{5, 3, 7, 2}.at((std::ranges::find(bounds, bound) - bounds.begin()) % 4);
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
        const bool is_within = (own.blemishes & ~unavoidable_ & (negative_index | undefined)) == 0;
        const std::tuple merit(is_within, own.traced.total(&Footprint::touched),
                               -own.input.arguments[stride].value);
        if (merit <= best) continue;
        best = merit;
        chosen = product;
      }
      sketcher_.spans[stride] = chosen;
    }
  }

  /// At a larger size a sum may overflow, a product vanish, or a divisor be 0.
  Tried attempt_in_any_style(Sketch sketch, std::int64_t steps) {
    Tried own;
    for (const int style : {sketch.style, 0, 2, 5}) {
      sketch.style = style;
      own = attempt(sketch, steps);
      if (own.traced.too_large || is_fit(own)) break;
    }
    return own;
  }

  /// Takes these sizes up the ladder in turn, each for as long as that gives the function more to do.
  Tried grow(Tried own, const std::vector<int>& sizes, std::int64_t most_size, std::int64_t steps) {
    const auto raise = [&](const std::vector<int>& raised) {
      Sketch next = own.sketch;
      // The work may go up in steps, as over tiles, so a small case looks several rungs ahead.
      for (int rungs = own.traced.steps < medium_run / 10 ? 7 : 1; rungs > 0 && 2 * own.traced.steps <= steps;
           --rungs) {
        for (const int size : raised) {
          const auto* rung = std::ranges::upper_bound(awkward_sizes, next.sizes[size] * 3 / 2);
          if (rung == awkward_sizes.end() || *rung > most_size) return false;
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

  Tried grow_all(const Tried& own, std::int64_t most_size, std::int64_t steps) {
    return is_fit(own) ? grow(own, sketcher_.growing(own.sketch), most_size, steps) : own;
  }

  /// A small start, or `first` if the function has no use for one.
  Tried start(int style, std::int64_t high, const Tried& first) {
    const Tried own = find(style, std::min<std::int64_t>(2, high), high);
    return is_fit(own) ? own : first;
  }

  /// Returns one that is large in every direction.
  Tried add_large_cases(const Tried& first) {
    const Tried balanced = grow_all(start(1, 5, first), 8209, large_run);
    keep(balanced);
    keep(grow_all(start(0, 9, first), 4099, large_run / 2));
    keep(grow_all(start(2, 9, first), 259, medium_run));
    keep(grow_all(start(3, 9, first), 67, medium_run));
    Tried round = start(0, 9, first);
    round.sketch.is_round = true;
    keep(grow_all(attempt(round.sketch, small_run), 1031, medium_run));
    const std::vector<int> sizes = sketcher_.growing(first.sketch);
    Tried reduction;
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      const auto long_in = [&](const Tried& own, std::int64_t most_size, std::int64_t steps) {
        const std::vector<int> own_sizes = sketcher_.growing(own.sketch);
        Tried longer = grow(own, {own_sizes[i % own_sizes.size()]}, most_size, steps);
        if (longer.traced.steps > own.traced.steps) keep(longer);
        return longer;
      };
      if (sizes.size() > 1) long_in(start(static_cast<int>(i % 2), 3, first), 2053, large_run);
      if (sizes.size() > 3) continue;
      const Tried longest = long_in(start(0, 1, first), sizes.size() == 1 ? 300007 : 70001, huge_run);
      if (1000 * longest.traced.total(&Footprint::written) < longest.traced.total(&Footprint::read))
        reduction = longest;
    }
    if (is_fit(reduction)) add_long_reductions(reduction);
    return balanced;
  }

  /// Among random values an extreme comes early, and the errors of a sum that is too narrow cancel.
  void add_long_reductions(const Tried& base) {
    for (const Fill& values : {Fill{Fill::Order::ascending, 0, 1}, Fill{Fill::Order::ascending, 0, -1},
                               Fill{Fill::Order::random, 0.1, 3, false}}) {
      const auto change = [&](Fill& fill, bool is_real) {
        fill = {values.order, values.low, values.high, values.whole || !is_real, fill.seed};
      };
      keep(with_values(base, change, huge_run));
    }
  }

  void add_edges(const Tried& first) {
    Sketch ones = first.sketch;
    std::ranges::fill(ones.sizes, 1);
    keep_if_defined(attempt(ones, small_run, true));
    for (const int size : sketcher_.growing(first.sketch)) {
      for (const std::int64_t value : {1, 0, -1}) {
        Sketch sketch = first.sketch;
        sketch.sizes[size] = value;
        Tried own = attempt(sketch, small_run, true);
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
    for (int i = 0; i < 400 && std::ranges::find(taken_, false) != taken_.end() && least_run_ < small_run;
         ++i) {
      Sketch sketch = sketcher_.sketch(++seed_, i % Sketch::styles, i % 7 == 0 ? 0 : 1, i % 5 == 0 ? 40 : 6);
      sketch.is_wild = i % 4 != 0;
      if (i % 3 == 0 && !roles_.constants.empty()) {
        const double constant = roles_.constants[i / 3 % roles_.constants.size()];
        sketch.sizes[testbed::bundle::scramble(seed_, 0) % sketch.sizes.size()] =
            std::llround(std::clamp(constant, 0.0, 1e5));
      }
      if (adds_to(attempt(sketch, i % 3 == 0 ? large_run : small_run), taken_))
        keep_if_defined(attempt(sketch, large_run, true));
    }
    // A branch that only small cases take has not met a second block.
    std::vector<bool> at_size(taken_.size());
    std::ranges::stable_sort(kept_, std::greater{}, [](const Tried& own) { return own.traced.steps; });
    int grown = 0;
    for (Tried own : std::vector(kept_)) {
      if (own.traced.steps < medium_run / 4 && is_fit(own) && adds_to(own, at_size) && grown++ < 8)
        keep(own = grow_all(own, 4099, medium_run * 2));
      for (std::size_t i = 0; i < own.traced.branches.size() && is_fit(own); ++i)
        at_size[i] = at_size[i] || own.traced.branches[i] != 0;
    }
  }

  void add_irregular_cases(const Tried& first) {
    const Tried small = start(0, 9, first);
    const Tried medium = grow_all(small, 2053, medium_run / 2);
    const auto add = [&](const std::function<void(Input&)>& change) {
      for (const Tried* base : {&medium, &small}) {
        Input input = base->input;
        input.irregular = true;
        change(input);
        const Tried own = run_on(base->sketch, input, small_run, true);
        if ((own.blemishes & ~(unavoidable_ | negative_index)) == 0) return keep_if_defined(own);
      }
    };
    const std::vector<testbed::bundle::Parameter>& parameters = oracle_.function().parameters;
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

  /// Scales a large case, by how its work and its arrays grow when its sizes double.
  std::vector<Input> timed_inputs(const Tried& balanced) {
    std::vector<int> sizes = sketcher_.growing(balanced.sketch);
    std::erase_if(sizes, [&](int size) { return balanced.sketch.sizes[size] < 9; });
    int style = 0;  // whole numbers spare the runs that find the error bounds
    const auto scaled = [&](double factor) {
      Sketch sketch = balanced.sketch;
      sketch.is_dense = true;
      sketch.style = style;
      for (const int size : sizes) {
        const std::int64_t own = std::llround(static_cast<double>(sketch.sizes[size]) * factor);
        sketch.sizes[size] = own >= 256 ? own / 32 * 32 : own;
      }
      return sketch;
    };
    // As a share of the room that a timed case has.
    const auto bulk = [&](const Tried& own) {
      double bytes = 0;
      double longest = 0;
      for (std::size_t i = 0; i < own.traced.arrays.size(); ++i) {
        bytes +=
            static_cast<double>(own.traced.arrays[i].extent.count * oracle_.function().parameters[i].bytes);
        longest = std::max(longest, static_cast<double>(own.traced.arrays[i].extent.count));
      }
      return std::max(bytes / most_timed_bytes, 2 * longest / testbed::bundle::most_case_elements);
    };
    if (!is_fit(attempt(scaled(1), large_run))) style = balanced.sketch.style;
    const Tried half = attempt(scaled(0.5), large_run);
    const Tried whole = attempt(scaled(1), large_run);
    if (!is_fit(half) || !is_fit(whole) || whole.traced.steps < half.traced.steps * 5 / 4)
      return {balanced.input};
    const auto factor_for = [](double goal, double before, double now) {
      return now > before ? std::pow(goal / now, 1 / std::log2(now / before)) : HUGE_VAL;
    };
    std::vector<Input> inputs;
    for (const double share : {1.0, 0.25, 0.03}) {
      inputs.push_back(sketcher_.input(scaled(std::min(
          factor_for(share * 0.7 * testbed::bundle::most_case_steps, half.traced.steps, whole.traced.steps),
          factor_for(share, bulk(half), bulk(whole))))));
    }
    inputs.push_back(balanced.input);
    return inputs;
  }

  testbed::bundle::Oracle& oracle_;
  Roles roles_;
  Sketcher sketcher_;
  std::uint32_t seed_;
  std::vector<bool> taken_;
  Tried first_;
  std::vector<Tried> kept_;
  std::map<std::string, int> faults_;
  unsigned unavoidable_ = 0;  ///< the blemishes of the best input
  std::int64_t least_run_ = 0, spent_ = 0, kept_steps_ = 0;
  Stopwatch watch_;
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
