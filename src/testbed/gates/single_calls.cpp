#include "testbed/gates/single_calls.hpp"

#include "util/stopwatch.hpp"

namespace perceptile::testbed::gates {
namespace {

// Values of cudaError_t.
constexpr int invalid_value = 1;
constexpr int not_supported = 801;

constexpr double seconds_for_shrinking = 2;

std::optional<double> check_case(Trial& trial, const Case& own, const Check& check) {
  try {
    const std::optional<Shape> shape = shape_of(trial, own.dims);
    const std::optional<Problem> problem = shape ? trial.telling_problem(own) : std::nullopt;
    return problem ? check(*problem, shape->workspace) : std::nullopt;
  } catch (Rejection& rejection) {
    rejection.failing_case = own;
    if (own.spacing == Spacing::far)
      rejection.detail +=
          "\nRows lie gigabytes apart here, as in a huge matrix. Use 64-bit offsets, or have supports() "
          "decline matrices of over 2^31 elements.";
    throw;
  }
}

/// Takes whichever smaller size still fails, until none does.
Rejection shrunk(Trial& trial, Rejection rejection, const Check& check) {
  const Stopwatch watch;
  for (bool smaller = true; smaller && !rejection.ended_worker;) {
    smaller = false;
    for (auto size : {&perceptile_dims::rows, &perceptile_dims::inputs, &perceptile_dims::outputs}) {
      const std::int64_t whole = rejection.failing_case->dims.*size;
      for (std::int64_t cut = whole - 1; cut > 0 && watch.seconds() < seconds_for_shrinking; cut /= 2) {
        Case own = *rejection.failing_case;
        own.dims.*size = whole - cut;
        try {
          check_case(trial, own, check);
        } catch (const Rejection& again) {
          if (again.ended_worker) return rejection;
          rejection = again;
          smaller = true;
          break;
        }
      }
    }
  }
  return rejection;
}

/// A kernel that keeps state may fail only after other calls, and then a smaller case proves nothing.
Rejection smallest(Trial& trial, Rejection first, const Check& check) {
  first.fails_alone = first.broke_limit || trial.options.only_case;
  if (first.fails_alone) return first;
  for (const Rejection& candidate : {shrunk(trial, first, check), first}) {
    trial.dismiss_worker();
    try {
      check_case(trial, *candidate.failing_case, check);
    } catch (Rejection& alone) {
      alone.fails_alone = true;
      return alone;
    }
  }
  first.detail +=
      "\nIn a fresh process this case passes, so the fault depends on earlier calls or on chance.";
  return first;
}

}  // namespace

std::optional<Outcome> run_call(Trial& trial, const Problem& problem, Staging& staging) {
  Outcome outcome = trial.ask(staging.call);
  if (!outcome.graph_flaw.empty()) throw Rejection{outcome.graph_flaw};
  if (problem.source.spacing == Spacing::far &&
      (outcome.status == invalid_value || outcome.status == not_supported))
    return {};
  if (outcome.status != 0)
    throw Rejection{"it supports these sizes, but launch failed: " + outcome.status_text};
  if (!outcome.lost_error.empty())
    throw Rejection{"launch reported success, but ignored an error: " + outcome.lost_error};
  return outcome;
}

double require_right(const Problem& problem, const Staging& staging, const Outcome& outcome,
                     const std::string& circumstance) {
  const Judgement judgement = judge(problem, staging.results(outcome));
  if (!judgement.complaint.empty())
    throw Rejection{circumstance + judgement.complaint, {}, judgement.element};
  return judgement.budget_used;
}

Finding check_cases(Trial& trial, std::vector<Case> cases, const Check& check) {
  if (trial.options.only_case) cases = {*trial.options.only_case};
  std::ranges::stable_sort(cases, {}, [&](const Case& own) { return trial.operation().flops(own.dims); });
  int checked = 0;
  bool declined_far = false;
  double used = 0;
  for (const Case& own : cases) {
    try {
      const std::optional<double> own_use = check_case(trial, own, check);
      used = std::max(used, own_use.value_or(0));
      checked += own_use ? 1 : 0;
      declined_far |= !own_use && own.spacing == Spacing::far;
    } catch (const Rejection& rejection) {
      throw smallest(trial, rejection, check);
    }
  }
  if (checked == 0) {
    const bool is_any_supported =
        std::ranges::any_of(cases, [&](const Case& own) { return shape_of(trial, own.dims).has_value(); });
    return not_run(is_any_supported
                       ? "no case that the kernel takes could tell it from zeros, a constant or a copy"
                       : "the kernel supports none of its cases");
  }
  return {true,
          std::to_string(checked) + (checked == 1 ? " case" : " cases") +
              (declined_far ? "; it declines rows that lie gigabytes apart" : ""),
          used};
}

void add_cases(std::vector<Case>& cases, const std::vector<Shape>& shapes, Values values, Spacing spacing) {
  // Variants take turns too, and the extra term keeps the two from going in step.
  for (const Shape& shape : shapes)
    cases.push_back(
        {shape.dims, values, spacing, static_cast<int>((cases.size() + cases.size() / 3) % Case::forms)});
}

void add_each_form(std::vector<Case>& cases, const std::vector<Shape>& shapes, Values values,
                   Spacing spacing) {
  for (const Shape& shape : shapes) {
    for (int form = 0; form < Case::forms; ++form) cases.push_back({shape.dims, values, spacing, form});
  }
}

}  // namespace perceptile::testbed::gates
