// The gate for faults that leave the results right.
#include "testbed/sanitizers.hpp"

#include <future>

#include "testbed/operation/gates/single_calls.hpp"

namespace perceptile::testbed::gates {
namespace {

struct SizedProblem {
  Problem problem;
  std::int64_t workspace;
};

/// The checks slow a kernel down about a hundred times.
bool is_small(const KernelUnderTest& subject, const perceptile_dims& dims) {
  return subject.operation().flops(dims) <= 4e6 && largest_matrix(subject.operation(), dims) <= 1 << 16;
}

std::vector<Case> small_cases(KernelUnderTest& subject) {
  if (subject.only_case()) return {*subject.only_case()};
  const Operation& operation = subject.operation();
  std::vector<Size> sizes = sizes_for(subject).small;
  if (operation.id != PERCEPTILE_DEFORM) sizes.insert(sizes.end(), {{2, 531, 3}, {2, 3, 531}, {531, 2, 3}});
  if (operation.id != PERCEPTILE_DEFORM && subject.on_gpu())
    sizes.insert(sizes.end(), {{64, 128, 64}, {67, 259, 131}});
  CaseList list{subject};
  list.add_routed(subject.routes().cheapest, Values::both_signs);
  list.add_routed(subject.routes().large, Values::both_signs);
  // Only a few routes may take long.
  double flops = 7e7, elements = 5e6;
  std::erase_if(list.cases, [&](const Case& test_case) {
    if (is_small(subject, test_case.dims)) return false;
    const auto size = static_cast<double>(largest_matrix(operation, test_case.dims));
    if (operation.flops(test_case.dims) > flops || size > elements) return true;
    flops -= operation.flops(test_case.dims);
    elements -= size;
    return false;
  });
  list.add(fit(subject, sizes, operation.variants, Variants::in_turn), Values::both_signs, Spacing::dense);
  list.add(fit(subject, {sizes[5]}, operation.variants, Variants::each), Values::both_signs, Spacing::padded);
  list.add_each_turn(fit(subject, {{4, 8, 8}}, operation.variants, Variants::in_turn), Values::both_signs,
                     Spacing::one_shifted);
  const std::vector<Shape> round = fit(subject, {{4, 8, 8}}, operation.variants, Variants::in_turn);
  list.add_half_aligned(round, Values::both_signs);
  list.add_corners(round, Values::both_signs);
  if (operation.works_in_place)
    list.add(fit(subject, {sizes[5], {4, 8, 8}}, operation.variants, Variants::in_turn), Values::both_signs,
             Spacing::in_place);
  return list.cases;
}

std::vector<SizedProblem> problems_of(KernelUnderTest& subject, const std::vector<Case>& cases) {
  std::vector<SizedProblem> sized;
  for (const Case& test_case : cases) {
    const auto shape = shape_of(subject, test_case.dims);
    if (shape && !is_far(test_case.spacing))
      sized.push_back({subject.make_inputs(subject.within_claims(test_case)), shape->workspace});
  }
  return sized;
}

SanitizedCalls calls_of(const KernelUnderTest& subject, const std::string& loadable,
                        const std::vector<SizedProblem>& cases) {
  const auto load = [loadable](Worker& worker) {
    Load question{loadable};
    worker.ask(question, sanitizer_time_factor);
  };
  const auto call = [&](Worker& worker, std::size_t index) {
    Staging staging(cases[index].problem, subject.kernel().alignment, cases[index].workspace, nan_poison,
                    Call::Mode::sanitized);
    const Outcome outcome = worker.ask(staging.call, sanitizer_time_factor);
    if (outcome.status != 0)
      throw Rejection{Failure::bad_launch, "under a sanitizer, launch failed: " + outcome.status_text};
  };
  const auto locate = [&](Rejection& rejection, std::size_t index) {
    rejection.failing_case = cases[index].problem.source;
  };
  return {.load = load, .count = cases.size(), .call = call, .locate = locate};
}

Finding on_host(KernelUnderTest& subject, const std::vector<SizedProblem>& cases) {
  const auto environment = subject.builder()->checked_environment();
  if (!environment) return not_run("the compiler has no AddressSanitizer");
  const std::string checked = subject.builder()->build_checked().string();
  Worker worker(subject.worker_setup(), {}, *environment);
  if (const auto refusal = run_sanitized(worker, "AddressSanitizer", calls_of(subject, checked, cases)))
    return not_run(*refusal);
  return {true, fmt::format("AddressSanitizer and race tracking on {} cases", cases.size())};
}

/// compute-sanitizer sees no race in global memory, and takes a warp that runs past a barrier and ends to
/// have arrived there.
bool passes_on_shim(KernelUnderTest* on_shim) try {
  return on_shim != nullptr && on_host(*on_shim, problems_of(*on_shim, small_cases(*on_shim))).ran;
} catch (Rejection& rejection) {
  if (!holds_on_gpu(rejection.cause)) return false;
  rejection.detail.insert(0, "on the host shim, ");
  throw;
} catch (const std::runtime_error&) {
  return false;
}

Finding on_gpu(KernelUnderTest& subject, const std::vector<SizedProblem>& cases) {
  auto shim = std::async(std::launch::async, passes_on_shim, subject.on_shim());
  const auto refusal =
      run_compute_sanitizer(subject.worker_setup(), calls_of(subject, subject.loadable(), cases));
  const bool has_run_on_shim = shim.get();
  if (refusal) return not_run(*refusal);
  return {true, fmt::format("{} on {} cases{}", compute_sanitizer_tools, cases.size(),
                            has_run_on_shim ? "; races and barriers on the host shim" : "")};
}

}  // namespace

Finding sanitizers(KernelUnderTest& subject) {
  const std::vector<SizedProblem> sized = problems_of(subject, small_cases(subject));
  if (sized.empty()) return not_run("the kernel supports none of its cases");
  return subject.on_gpu() ? on_gpu(subject, sized) : on_host(subject, sized);
}

std::string shim_diagnosis(KernelUnderTest& subject, const Case& test_case) try {
  KernelUnderTest* on_shim = subject.on_shim();
  if (on_shim != nullptr && !is_far(test_case.spacing) && is_small(subject, test_case.dims))
    on_host(*on_shim, problems_of(*on_shim, {test_case}));
  return "";
} catch (const Rejection& rejection) {
  return "\nOn this case the host shim reports " + rejection.detail.substr(0, rejection.detail.find('\n'));
} catch (const std::runtime_error&) {
  return "";
}

}  // namespace perceptile::testbed::gates
