#include "testbed/operation/gates/single_calls.hpp"

#include <cmath>

#include "util/stopwatch.hpp"

namespace perceptile::testbed::gates {
namespace {

// Values of cudaError_t.
constexpr int invalid_value = 1;
constexpr int not_supported = 801;

constexpr double seconds_for_shrinking = 2;

std::optional<double> check_case(KernelUnderTest& subject, const Case& test_case, const Check& check) {
  try {
    const std::optional<Shape> shape = shape_of(subject, test_case.dims);
    const std::optional<Problem> problem = shape ? subject.discriminating_problem(test_case) : std::nullopt;
    const std::optional<double> used = problem ? check(*problem, shape->workspace) : std::nullopt;
    if (used) subject.note_tried(test_case.dims);
    return used;
  } catch (Rejection& rejection) {
    rejection.failing_case = test_case;
    if (is_far(test_case.spacing))
      rejection.detail +=
          "\nRows lie gigabytes apart here, as in a huge matrix. Use 64-bit offsets, or have supports() "
          "decline matrices of over 2^31 elements.";
    throw;
  }
}

/// Takes whichever smaller size still fails, until none does.
Rejection shrunk(KernelUnderTest& subject, Rejection rejection, const Check& check) {
  const Stopwatch watch;
  for (bool smaller = true; smaller && !rejection.ended_worker;) {
    smaller = false;
    for (const Axis size : axes) {
      const std::int64_t whole = rejection.failing_case->dims.*size;
      for (std::int64_t cut = whole - 1; cut > 0 && watch.seconds() < seconds_for_shrinking; cut /= 2) {
        Case test_case = *rejection.failing_case;
        test_case.dims.*size = whole - cut;
        try {
          check_case(subject, test_case, check);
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
Rejection smallest(KernelUnderTest& subject, Rejection first, const Check& check) {
  first.fails_alone = first.cause == Failure::limit_exceeded || subject.only_case();
  if (first.fails_alone) return first;
  for (const Rejection& candidate : {shrunk(subject, first, check), first}) {
    subject.stop_worker();
    try {
      check_case(subject, *candidate.failing_case, check);
    } catch (Rejection& alone) {
      alone.fails_alone = true;
      return alone;
    }
  }
  first.detail +=
      "\nIn a fresh process this case passes, so the fault depends on earlier calls or on chance.";
  return first;
}

/// Makes the call again, with a poison that is not NaN.
std::string origin_of_nan(KernelUnderTest& subject, const Problem& problem, std::int64_t workspace,
                          const Mismatch& element) {
  Staging staging(problem, subject.kernel().alignment, workspace, finite_poison);
  const auto tensor = std::ranges::find(problem.tensors, element.tensor, &Tensor::name);
  const float value = staging.results(
      subject.ask(staging.call))[tensor - problem.tensors.begin()][element.row * tensor->cols + element.col];
  std::array<std::byte, sizeof(float)> bytes{};
  bytes.fill(finite_poison);
  float poison = 0;
  decode(tensor->type, bytes.data(), {&poison, 1});
  if (std::isnan(value)) return "\nThe kernel computed this NaN.";
  return value == poison
             ? "\nThe kernel never wrote this element, or only added to what was there."
             : "\nThis NaN comes from memory that the kernel read before anything had written it.";
}

}  // namespace

std::optional<Outcome> run_call(KernelUnderTest& subject, const Problem& problem, Staging& staging) {
  Outcome outcome = subject.ask(staging.call);
  if (!outcome.graph_flaw.empty()) throw Rejection{Failure::bad_launch, outcome.graph_flaw};
  if (is_far(problem.source.spacing) && (outcome.status == invalid_value || outcome.status == not_supported))
    return {};
  if (outcome.status != 0)
    throw Rejection{Failure::bad_launch,
                    "it supports these sizes, but launch failed: " + outcome.status_text};
  if (!outcome.lost_error.empty())
    throw Rejection{Failure::bad_launch,
                    "launch reported success, but ignored an error: " + outcome.lost_error};
  return outcome;
}

double require_right(const Problem& problem, const Staging& staging, const Outcome& outcome,
                     const std::string& circumstance) {
  const ResultCheck compared = compare_results(problem, staging.results(outcome));
  if (!compared.complaint.empty())
    throw Rejection{.cause = Failure::wrong_result,
                    .detail = circumstance + compared.complaint,
                    .element = compared.element};
  return compared.budget_used;
}

Finding check_cases(KernelUnderTest& subject, std::vector<Case> cases, const Check& check) {
  if (subject.only_case()) cases = {*subject.only_case()};
  for (Case& test_case : cases) test_case = subject.within_claims(test_case);
  std::ranges::stable_sort(cases, {},
                           [&](const Case& test_case) { return subject.operation().flops(test_case.dims); });
  int checked = 0;
  bool declined_far = false;
  double used = 0;
  for (const Case& test_case : cases) {
    try {
      const std::optional<double> case_used = check_case(subject, test_case, check);
      used = std::max(used, case_used.value_or(0));
      checked += case_used ? 1 : 0;
      declined_far |= !case_used && is_far(test_case.spacing);
    } catch (const Rejection& rejection) {
      Rejection found = smallest(subject, rejection, check);
      if (found.cause == Failure::wrong_result || found.cause == Failure::nondeterministic)
        found.detail += shim_diagnosis(subject, found.failing_case.value_or(test_case));
      throw std::move(found);
    }
  }
  if (checked == 0) {
    const bool is_any_supported = std::ranges::any_of(
        cases, [&](const Case& test_case) { return shape_of(subject, test_case.dims).has_value(); });
    return not_run(is_any_supported
                       ? "no case that the kernel takes could tell it from zeros, a constant or a copy"
                       : "the kernel supports none of its cases");
  }
  return {true,
          fmt::format("{} {}{}", checked, checked == 1 ? "case" : "cases",
                      declined_far ? "; it declines rows that lie gigabytes apart" : ""),
          used};
}

Finding check_values(KernelUnderTest& subject, std::vector<Case> cases, Call::Mode mode) {
  return check_cases(subject, std::move(cases),
                     [&](const Problem& problem, std::int64_t workspace) -> std::optional<double> {
                       const bool expects_nan =
                           problem.source.values == Values::nan || problem.source.values == Values::infinite;
                       Staging staging(problem, subject.kernel().alignment, workspace,
                                       expects_nan ? finite_poison : nan_poison, mode);
                       const std::optional<Outcome> outcome = run_call(subject, problem, staging);
                       if (!outcome) return {};
                       try {
                         return require_right(problem, staging, *outcome);
                       } catch (Rejection& rejection) {
                         if (rejection.element && std::isnan(rejection.element->got))
                           rejection.detail += origin_of_nan(subject, problem, workspace, *rejection.element);
                         throw;
                       }
                     });
}

void CaseList::add(const std::vector<Shape>& shapes, Values values, Spacing spacing) {
  // Variants take turns too, and the extra term keeps the two from going in step.
  for (const Shape& shape : shapes) {
    const auto turn = static_cast<int>((cases.size() + cases.size() / 3) % Operation::turns);
    cases.push_back(subject.operation().case_of(shape.dims, values, spacing, turn));
  }
}

void CaseList::add_each_turn(const std::vector<Shape>& shapes, Values values, Spacing spacing) {
  for (const Shape& shape : shapes) {
    for (int turn = 0; turn < Operation::turns; ++turn)
      cases.push_back(subject.operation().case_of(shape.dims, values, spacing, turn));
  }
}

void CaseList::add_half_aligned(const std::vector<Shape>& shapes, Values values) {
  const auto operands = static_cast<int>(subject.operation().operands().size());
  for (const Shape& shape : shapes) {
    for (int operand = 0; operand < operands; ++operand) {
      for (const int steps : {2, 4}) {
        for (const Spacing spacing : {Spacing::one_shifted, Spacing::one_padded}) {
          add({shape}, values, spacing);
          cases.back().operand = operand;
          cases.back().steps = steps;
        }
      }
    }
  }
}

void CaseList::add_corners(const std::vector<Shape>& shapes, Values values) {
  const std::vector<Setting>& settings = subject.operation().settings;
  for (const Shape& shape : shapes) {
    for (std::size_t i = 0; i < settings.size(); ++i) {
      for (const float corner : settings[i].corners) {
        for (int turn = 0; turn < 3; ++turn)
          cases.emplace_back(subject.operation().case_of(shape.dims, values, Spacing::dense, turn))
              .settings.at(i) = corner;
      }
    }
  }
}

void CaseList::add_routed(const std::vector<RoutedCall>& calls, Values values, Spacing spacing) {
  for (const auto& [dims, turn] : calls) {
    const Variant* variant = subject.operation().variant_of(dims);
    if (values != Values::integers || (variant != nullptr && variant->exact))
      cases.push_back(subject.operation().case_of(dims, values, spacing, turn));
  }
}

}  // namespace perceptile::testbed::gates
