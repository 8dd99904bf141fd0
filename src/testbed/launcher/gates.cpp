// The gates of `check`.
#include <fmt/ranges.h>

#include <bit>
#include <cmath>
#include <ranges>

#include "perceptile/error.hpp"
#include "testbed/function/grid_caps.hpp"
#include "testbed/launcher/launcher_under_test.hpp"
#include "testbed/sanitizers.hpp"
#include "testbed/timing/speed.hpp"

namespace perceptile::testbed::launcher {
namespace {

using function::Invoke;

constexpr Budget on_gpu{4e8, 0.01};
constexpr Budget on_shim{1e8, 30};
constexpr Budget on_checked_shim{1.5e7, 15};
constexpr Budget under_compute_sanitizer{5e6, 1};
/// Of a case that is too large for the shim, but that the user has asked for.
constexpr int sampled_blocks = 6;

constexpr std::array whole_values{Values::integers};
constexpr std::array real_values{Values::both_signs, Values::positive, Values::both_signs, Values::wide,
                                 Values::both_signs};

Budget share_of(Budget budget, double share) { return {budget.total * share, budget.for_thread}; }

void sample(Invoke& call) {
  call.sampled_blocks = sampled_blocks;
  call.wants_images = false;
}

}  // namespace

std::vector<Gate> LauncherUnderTest::gates() {
  return {{"exact", [this] { return numbers(whole_values); }},
          {"rounding", [this] { return numbers(real_values); }},
          {"memory", [this] { return memory(); }},
          {.name = "sanitizers", .check = [this] { return sanitizers(); }, .is_slow = true},
          {.name = "coverage", .check = [this] { return coverage(); }, .is_slow = true},
          {.name = "timing", .check = [this] { return timing(); }, .is_slow = true, .is_timed = true}};
}

Budget LauncherUnderTest::usual_budget() const { return gpu_ ? on_gpu : on_shim; }

std::vector<Case> LauncherUnderTest::cases_with(Budget budget, std::span<const Values> values,
                                                std::uint64_t salt) {
  if (only_case_) return {*only_case_};
  const std::vector<Case> chosen = candidates().choose(budget, salt);
  std::vector<Case> cases;
  double spent = 0;
  // Where few sizes are allowed, each gets more kinds of values.
  for (std::size_t round = 0;
       round < values.size() && (round == 0 || (spent < budget.total && cases.size() < 50)); ++round) {
    for (std::size_t i = 0; i < chosen.size(); ++i) {
      cases.push_back(chosen[i]);
      cases.back().values = values[(chosen.size() - 1 - i + round) % values.size()];
      spent += candidates().cost_of(chosen[i], budget);
    }
  }
  return cases;
}

LauncherUnderTest::Tally LauncherUnderTest::try_cases(const std::vector<Case>& cases, const Adjust& adjust) {
  Tally tally;
  for (const Case& test_case : cases) {
    std::optional<Expectation> expectation = expect(test_case);
    if (!expectation) continue;
    try {
      const std::optional<Agreement> agreement = try_on(runner(), *expectation, adjust);
      if (!agreement) continue;
      ++tally.agreed;
      tally.conclusive += agreement->is_conclusive ? 1 : 0;
      tally.budget_used = std::max(tally.budget_used, agreement->budget_used);
    } catch (Rejection& rejection) {
      // The checked shim can often say why.
      try {
        if (checked_ && !adjust && candidates().cost_of(test_case, on_checked_shim) < on_checked_shim.total)
          checked_->check(convention_, *expectation);
      } catch (const Rejection& cause) {
        if (cause.cause >= Failure::out_of_bounds && cause.cause <= Failure::sanitizer_report &&
            cause.detail != rejection.detail)
          rejection.detail += "\nOn the host shim, " + cause.detail;
      }
      throw;
    }
  }
  return tally;
}

Finding LauncherUnderTest::numbers(std::span<const Values> values) {
  const bool is_whole = values[0] == Values::integers;
  std::vector<Case> cases = cases_with(usual_budget(), values, is_whole ? 0 : 1);
  if (only_case_ && is_whole != (only_case_->values == Values::integers))
    return not_run("--case names other values");
  std::vector<Values> unusual{Values::tiny, Values::huge, Values::very_negative, Values::equal,
                              Values::constants};
  if (task_.has_special_values) unusual.push_back(Values::special);
  for (const Values kind : is_whole || only_case_ ? std::vector<Values>{} : unusual) {
    for (const Case& test_case : cases_with(share_of(usual_budget(), 0.02), std::array{kind}, 2)) {
      if (candidates().cost_of(test_case, usual_budget()) < usual_budget().total / 4)
        cases.push_back(test_case);
    }
  }
  // Only a long run of equal or large values fills a narrow counter, and ascending ones a narrow index.
  for (Case test_case :
       is_whole || only_case_ ? std::vector<Case>{} : candidates().longest(share_of(usual_budget(), 0.25))) {
    for (const Values kind : {Values::equal, Values::huge, Values::ascending}) {
      test_case.values = kind;
      cases.push_back(test_case);
    }
  }
  for (Case test_case : is_whole || only_case_ ? std::vector<Case>{} : candidates().swept()) {
    test_case.values = values[0];
    cases.push_back(test_case);
  }
  const Tally tally = try_cases(cases);
  if (tally.conclusive == 0) {
    return not_run(tally.agreed > 0          ? "rounding moves the results too far to tell right from wrong"
                   : !last_obstacle_.empty() ? last_obstacle_
                                             : "it declines every case; name one that it takes with --shape");
  }
  return {true, fmt::format("{} {}", tally.conclusive, tally.conclusive == 1 ? "case" : "cases"),
          is_whole ? std::nullopt : std::optional(tally.budget_used)};
}

Finding LauncherUnderTest::memory() {
  constexpr std::size_t few = 12;
  std::vector<Case> cases = cases_with(share_of(usual_budget(), 0.05), std::span(real_values).first(2), 3);
  while (cases.size() > few)
    cases.erase(cases.begin() + static_cast<std::ptrdiff_t>(cases.size() * 7 % (cases.size() - 1)));
  // From the largest back to the smallest, with the same sizes twice, for a launcher that keeps something.
  std::vector<Case> again(cases.rbegin(), cases.rend());
  for (Case& test_case : again) test_case.values = only_case_ ? test_case.values : Values::wide;
  cases.insert(cases.end(), again.begin(), again.end());
  Tally tally;
  try {
    tally = try_cases(cases);
  } catch (Rejection& rejection) {
    rejection.fails_alone = only_case_.has_value();
    throw;
  }
  if (tally.agreed == 0) return not_run("no case could be run");
  std::string detail = fmt::format("guard bands and inputs are unchanged in {} calls", tally.agreed);

  // Pointers are as cudaMalloc gives them, unless the source looks at their alignment.
  if (!only_case_ && tests_alignment_) {
    std::vector<Case> shifted;
    for (Case test_case : cases_with(share_of(on_shim, 0.02), std::span(real_values).first(1), 4)) {
      if (candidates().cost_of(test_case, usual_budget()) > usual_budget().total / 4) continue;
      for (test_case.shifted = 0; test_case.shifted <= std::ssize(domain_->parameters());
           ++test_case.shifted) {
        if (test_case.shifted < std::ssize(domain_->parameters()) &&
            !domain_->parameters()[test_case.shifted].is_array)
          continue;
        test_case.shift = 1 << function::scramble(seed, std::ssize(shifted)) % 3;
        shifted.push_back(test_case);
      }
    }
    detail += fmt::format("; {} with pointers that are not aligned", try_cases(shifted).agreed);
    shifted_cases_ = std::move(shifted);
  }
  const bool only_enqueues =
      !uses({"cudaMalloc", "cudaMallocManaged", "cudaMemset", "cudaMemcpy", "cudaMemcpyToSymbol",
             "cudaMemcpyFromSymbol", "cudaDeviceSynchronize", "cudaStreamSynchronize", "cudaEventSynchronize",
             "cudaFree", "cudaMemcpy2D", "cudaMemset2D", "cublasCreate_v2", "cublasLtCreate", "thrust"});
  if (gpu_ && binding_->takes_stream() && only_enqueues) {
    try {
      detail += fmt::format("; {} replayed from a CUDA graph",
                            try_cases(again, [](Invoke& call) { call.replays = true; }).agreed);
    } catch (Rejection& rejection) {
      rejection.detail = "in a CUDA graph, " + rejection.detail +
                         "\nAll of its work must go to the stream that it is given.";
      throw;
    }
  }
  return {true, detail};
}

Finding LauncherUnderTest::sanitizers() {
  std::vector<std::string> checks;
  std::string refusal = why_no_shim_;
  if (checked_) {
    std::vector<Case> cases = cases_with(on_checked_shim, real_values, 5);
    std::ranges::copy_if(shifted_cases_, std::back_inserter(cases), [&](const Case& test_case) {
      return candidates().cost_of(test_case, on_checked_shim) < on_checked_shim.total / 10;
    });
    double allowance = 2 * on_shim.total;
    for (const Case& route : only_case_ ? std::vector<Case>{} : candidates().of_each_route()) {
      if (std::ranges::count(cases, route.scalars, &Case::scalars) > 0) continue;
      allowance -= domain_->accesses_of(route);
      if (allowance >= 0) cases.push_back(route);
    }
    int count = 0;
    for (const Case& test_case : cases) {
      std::optional<Expectation> expectation = expect(test_case);
      const bool is_sampled = candidates().cost_of(test_case, on_checked_shim) > 2 * on_checked_shim.total;
      try {
        if (expectation && try_on(*checked_, *expectation, is_sampled ? sample : Adjust{})) ++count;
      } catch (const Rejection& rejection) {
        // Blocks that did not run leave memory unwritten. And beside a GPU, only the shim's findings count.
        const bool is_finding = rejection.cause >= Failure::out_of_bounds &&
                                rejection.cause <= (is_sampled ? Failure::race : Failure::sanitizer_report);
        if (is_finding || (!gpu_ && !is_sampled)) throw;
        refusal = rejection.detail;
        if (rejection.cause == Failure::limit_exceeded) break;
      }
    }
    if (count > 0)
      checks.push_back(
          fmt::format("AddressSanitizer and race tracking on {} {}", count, count == 1 ? "case" : "cases"));
  }
  if (gpu_) {
    std::vector<Invoke> calls;
    std::vector<Case> cases = cases_with(under_compute_sanitizer, std::span(real_values).first(1), 6);
    std::erase_if(cases, [&](const Case& test_case) {
      std::optional<Expectation> expectation = expect(test_case);
      if (!expectation) return true;
      expectation->widen();
      Invoke& call = calls.emplace_back(convention_.stage(*expectation));
      call.shared_object = gpu_->built().shared_object;
      call.wants_images = false;
      // Each array is an allocation of its own length, for memcheck.
      for (function::Operand& operand : call.operands) operand.offset = 0;
      for (function::Buffer& buffer : call.buffers) {
        buffer.image =
            Bytes(buffer.image.begin() + buffer.lead, buffer.image.begin() + buffer.lead + buffer.bytes);
        buffer.lead = 0;
      }
      return false;
    });
    const auto refused = run_compute_sanitizer(
        gpu_->setup(),
        {.load = [&](Worker& worker) { gpu_->load(worker); },
         .count = calls.size(),
         .call =
             [&](Worker& worker, std::size_t index) {
               Invoke call = calls[index];
               worker.ask(call, sanitizer_time_factor);
             },
         .locate = [&](Rejection& rejection,
                       std::size_t index) { rejection.case_text = domain_->text_of(cases[index]); }});
    if (refused) refusal = *refused;
    if (!refused && !calls.empty())
      checks.push_back(fmt::format("compute-sanitizer's {} on {}", compute_sanitizer_tools, calls.size()));
    if (refused && !checks.empty()) checks.push_back(*refused);
  }
  if (checks.empty()) return not_run(refusal.empty() ? "no case could be run" : refusal);
  return {true, fmt::format("{}", fmt::join(checks, "; "))};
}

std::string LauncherUnderTest::try_grid_caps(Case base, bool is_decisive) {
  constexpr double max_elements = 1 << 26;
  base.values = Values::integers;
  for (const std::size_t size : domain_->sizes()) {
    const auto with = [&](double length) {
      Case test_case = base;
      test_case.scalars[size] = length;
      return domain_->fitted(test_case, 0);
    };
    if (with(1 << 20).scalars[size] == with(1).scalars[size]) continue;
    std::vector<std::vector<function::Operand>> calls;
    for (std::int64_t length = 1;
         domain_->elements_of(with(static_cast<double>(length))) < INT32_MAX && length <= 1 << 28;
         length *= 2)
      calls.push_back(convention_.operands_of(with(static_cast<double>(length))));
    const function::Rehearse::Answer routes = shim_->rehearse(calls);
    const auto cap = static_cast<double>(function::grid_cap([&](std::int64_t length) {
      const auto place = static_cast<std::size_t>(std::countr_zero(static_cast<std::uint64_t>(length)));
      return place < routes.size() ? routes[place].grids : std::vector<std::uint64_t>{};
    }));
    const Case beyond = with(cap * 1.01 + 1);
    const auto reaches = [&](const std::vector<double>& scalars) {
      return std::ranges::all_of(domain_->sizes(), [&](std::size_t each) {
        return each == size ? scalars[each] > cap : scalars[each] == base.scalars[each];
      });
    };
    if (cap == 0 || beyond.scalars[size] <= cap || std::ranges::any_of(tried_, reaches)) continue;
    const auto loops_over_grid = [&] {
      try {
        std::optional<Expectation> shorter = expect(with(std::min(cap / 2, 5003.0)));
        return shorter && shim_->check(convention_, *shorter,
                                       [](Invoke& call) { call.max_grid = function::few_blocks; });
      } catch (const Rejection&) {
        return false;
      }
    };
    if (candidates().cost_of(beyond, usual_budget()) > usual_budget().total && loops_over_grid()) continue;
    // No size beyond those of the other gates is promised, so only the usual small case must decide.
    if ((domain_->elements_of(beyond) > max_elements || try_cases({beyond}).agreed == 0) && is_decisive)
      return fmt::format("its grid stops growing before {} = {}, and no larger case could be run",
                         domain_->parameters()[size].name, cap);
  }
  return "";
}

std::string LauncherUnderTest::try_launches() {
  const auto run_on_shim = [&](const std::vector<Case>& cases) {
    for (const Case& test_case : cases) {
      if (gpu_) try_cases({test_case});
      std::optional<Expectation> expectation = shim_ ? expect(test_case) : std::nullopt;
      const bool is_sampled = gpu_ && candidates().cost_of(test_case, on_shim) > on_shim.total;
      if (expectation) with_shim([&] { try_on(*shim_, *expectation, is_sampled ? sample : Adjust{}); });
    }
  };
  if (gpu_ || !options.asks_for("rounding")) {
    run_on_shim(cases_with(share_of(on_shim, 0.5), real_values, 7));
    run_on_shim(shifted_cases_);
  }
  // The routes that the other gates could not afford.
  double allowance = 8 * usual_budget().total;
  for (const Case& test_case : candidates().of_each_route()) {
    const bool is_wanted =
        !tried_.contains(test_case.scalars) || (gpu_ && shim_ && !launches_among(shim_->unreached()).empty());
    if (!is_wanted) continue;
    allowance -= candidates().cost_of(test_case, usual_budget());
    if (allowance >= 0) run_on_shim({test_case});
  }
  if (shim_ && !shim_->unreached().empty()) {
    run_on_shim(cases_with(share_of(on_shim, 0.1), std::array{Values::constants, Values::integers}, 8));
  }
  if (shim_ && !untried_launches().empty()) run_on_shim(cases_with(share_of(on_shim, 4), real_values, 9));
  if (!shim_) return "";
  unreached_lines_ = lines_of(shim_->unreached());
  const std::string launches = untried_launches();
  return launches.empty() ? "" : fmt::format("no case reached {}; name one that does with --shape", launches);
}

/// A launch is excused if the pins keep every call from it, which a call beyond them shows.
std::string LauncherUnderTest::untried_launches() {
  const Probes unreached = shim_->unreached();
  if (launches_among(unreached).empty()) return "";
  Probes within = unreached;
  shim_->rehearse(candidates().calls(), &within);
  Probes beyond = within;
  shim_->rehearse(candidates().unpinned_calls(), &beyond);
  return launches_among(without_launches(unreached, launches_beyond(within, beyond)));
}

/// With a size of 1 nothing is summed and no index is multiplied.
std::string LauncherUnderTest::size_left_at_one() const {
  std::vector<std::vector<double>> declined(declined_.begin(), declined_.end());
  std::ranges::transform(candidates_.at(seed).declined(), std::back_inserter(declined), &Case::scalars);
  for (const std::size_t size : domain_->sizes()) {
    const auto exceeds_one = [&](const std::vector<double>& scalars) { return scalars[size] > 1; };
    if (!tried_.empty() && std::ranges::none_of(tried_, exceeds_one) &&
        std::ranges::any_of(declined, exceeds_one))
      return fmt::format(
          "it declines every {0} above 1; name one that it takes with --shape, or pass --set {0}=1",
          domain_->parameters()[size].name);
  }
  return "";
}

Finding LauncherUnderTest::coverage() {
  if (only_case_) return not_run("--case names the only case");
  if (shim_) untried_ = try_launches();
  constexpr std::size_t max_bases = 6;
  const std::vector<Case> routes = candidates().of_each_route();
  for (const Case& base : routes | std::views::take(max_bases)) {
    const bool is_small = domain_->elements_of(base) < 1e4 || base == routes.front();
    if (shim_ && untried_.empty() && convention_.on_device && is_small)
      untried_ = try_grid_caps(base, base == routes.front());
  }
  for (std::size_t shape = 0; shape < domain_->shape_count() && options.gates.empty(); ++shape) {
    const auto is_of_shape = [&](const std::vector<double>& scalars) {
      return domain_->fitted({scalars}, shape).scalars == scalars;
    };
    if (std::ranges::none_of(tried_, is_of_shape))
      untried_ = fmt::format("--shape {} could not be tried: {}", task_.shapes[shape],
                             last_obstacle_.empty() ? "the launcher declines it" : last_obstacle_);
  }
  if (untried_.empty()) untried_ = size_left_at_one();
  if (!untried_.empty()) return not_run(untried_);
  if (!shim_) return not_run("only the host shim can measure it, and there " + why_no_shim_);
  return {true, launches_among(shim_->unreached()).empty() ? coverage_detail(*unreached_lines_)
                                                           : "every launch that the pins allow ran"};
}

/// They do not depend on the seed, so that a baseline can be compared with.
std::vector<Case> LauncherUnderTest::timed_cases() {
  constexpr double max_accesses = 3e8, max_elements = 1 << 24;
  if (only_case_) return {*only_case_};
  std::vector<Case> cases;
  std::mt19937_64 random(0);
  const Case base = domain_->draw(random);
  for (std::size_t shape = 0; shape < std::max<std::size_t>(domain_->shape_count(), 1); ++shape) {
    Case best = base;
    for (bool grows = true; grows;) {
      grows = false;
      for (const std::size_t size : std::views::reverse(domain_->sizes())) {
        Case longer = best;
        longer.scalars[size] =
            static_cast<double>(std::bit_ceil(static_cast<std::uint64_t>(best.scalars[size]) + 1));
        const Case fitted = domain_->fitted(longer, shape);
        if (longer.scalars[size] > max_elements || domain_->accesses_of(fitted) > max_accesses ||
            domain_->elements_of(fitted) > max_elements)
          continue;
        best = longer;
        grows = true;
      }
    }
    cases.push_back(domain_->fitted(best, shape));
    // Whole numbers spare the runs that find the bound.
    cases.back().values = domain_->keeps_whole() ? Values::integers : Values::both_signs;
  }
  return cases;
}

Finding LauncherUnderTest::timing() {
  constexpr double time_factor = 6;
  constexpr double bytes_for_warm_calls = 16e6;
  if (!gpu_) return not_run("nothing is timed on the host");
  if (!convention_.on_device)
    return not_run("it takes host pointers, so its time would be that of its copies");
  std::optional<Binding> its_binding;
  if (baseline_) {
    baseline_->worker();
    its_binding.emplace(*reference_, baseline_launcher_, baseline_->kinds(), task_);
    baseline_->stop();
    if (its_binding->parameters != binding_->parameters)
      throw Error(fmt::format("--against: {} takes other arrays or types than {}", baseline_launcher_.name,
                              launcher_.name));
  }
  // Scratch memory is zeroed for one call only.
  const bool has_scratch = !task_.scratch.empty();
  Timing timing{.baseline = baseline_ ? options.against : "copy", .peer = "copy"};
  for (const Case& test_case : timed_cases()) {
    std::optional<Expectation> expectation = expect(test_case);
    if (!expectation || !try_on(*gpu_, *expectation)) continue;
    Invoke call = convention_.stage(*expectation);
    Time question{
        .contenders = {{gpu_->built().shared_object, call.operands, binding_->takes_stream()}},
        .buffers = std::move(call.buffers),
        .bytes = expectation->bytes(),
        .warm_calls = has_scratch
                          ? 1
                          : static_cast<int>(std::clamp(
                                bytes_for_warm_calls / static_cast<double>(expectation->bytes()), 2.0, 16.0)),
        .seed = seed};
    if (baseline_) {
      const Convention its{&*its_binding, &*domain_, true};
      try {
        if (!baseline_->check(its, *expectation)) continue;
      } catch (const Rejection& rejection) {
        throw Error(fmt::format("the baseline, {}, is wrong on {}: {}", options.against,
                                domain_->shape_of(test_case), rejection.detail));
      }
      baseline_->stop();
      question.contenders.push_back({baseline_->built().shared_object,
                                     its.operands_of(test_case, question.buffers),
                                     its_binding->takes_stream()});
    }
    try {
      const Times times = gpu_->worker().ask(question, time_factor);
      expectation->compare(times.images);
      timing.cases.push_back({.name = domain_->shape_of(test_case),
                              .calls_per_graph = question.warm_calls,
                              .bytes = static_cast<double>(question.bytes),
                              .cold = speed_of(times.cold),
                              .warm = speed_of(times.warm)});
    } catch (Rejection& rejection) {
      rejection.detail = "when its timed call had ended on its stream, " + rejection.detail;
      rejection.case_text = domain_->text_of(test_case);
      throw;
    }
  }
  if (timing.cases.empty()) return not_run("no case could be timed; name one with --shape");
  timing.overall = overall_of(timing.cases);
  return {.detail = fmt::format("{} {}, with the results checked", timing.cases.size(),
                                timing.cases.size() == 1 ? "case" : "cases"),
          .timing = std::move(timing)};
}

}  // namespace perceptile::testbed::launcher
