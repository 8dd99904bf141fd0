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

std::vector<SizedProblem> small_problems(KernelUnderTest& subject) {
  const Operation& operation = subject.operation();
  std::vector<Size> sizes = sizes_for(subject).small;
  if (operation.id != PERCEPTILE_DEFORM) sizes.insert(sizes.end(), {{2, 531, 3}, {2, 3, 531}, {531, 2, 3}});
  if (operation.id != PERCEPTILE_DEFORM && subject.on_gpu())
    sizes.insert(sizes.end(), {{64, 128, 64}, {67, 259, 131}});
  std::vector<Case> cases;
  add_cases(cases, fit(subject, sizes, operation.variants, Variants::in_turn), Values::both_signs,
            Spacing::dense);
  add_cases(cases, fit(subject, {sizes[5]}, operation.variants, Variants::each), Values::both_signs,
            Spacing::padded);
  add_each_form(cases, fit(subject, {{4, 8, 8}}, operation.variants, Variants::in_turn), Values::both_signs,
                Spacing::one_shifted);
  if (subject.options.only_case) cases = {*subject.options.only_case};
  std::vector<SizedProblem> sized;
  for (const Case& test_case : cases) {
    const auto shape = shape_of(subject, test_case.dims);
    if (shape && test_case.spacing != Spacing::far)
      sized.push_back({subject.make_inputs(test_case), shape->workspace});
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

/// To compute-sanitizer, as to the hardware, a warp that runs past a barrier and ends has arrived there. The
/// shim tells the two apart. Any other failure on the shim may come from the shim's limits, and is ignored.
bool barriers_pass_on_host(const KernelUnderTest& subject) {
  Options options = subject.options;
  options.gpu.reset();
  options.seconds = 1;
  options.probes.clear();
  try {
    KernelUnderTest on_shim(subject.source, options);
    on_shim.seed = subject.seed;
    try {
      on_shim.build();
    } catch (const Rejection& rejection) {
      if (rejection.cause != Failure::forbidden_import) throw;  // the GPU's build has had that check
    }
    on_shim.load();
    const std::vector<SizedProblem> cases = small_problems(on_shim);
    Worker worker(on_shim.worker_setup());
    return !run_sanitized(worker, "the shim", calls_of(on_shim, on_shim.loadable(), cases));
  } catch (Rejection& rejection) {
    if (rejection.cause != Failure::divergent_barrier) return false;
    rejection.detail.insert(0, "on the host shim, ");
    throw;
  } catch (const std::runtime_error&) {
    return false;
  }
}

Finding on_gpu(const KernelUnderTest& subject, const std::vector<SizedProblem>& cases) {
  auto barriers = std::async(std::launch::async, barriers_pass_on_host, std::cref(subject));
  const auto refusal =
      run_compute_sanitizer(subject.worker_setup(), calls_of(subject, subject.loadable(), cases));
  const bool has_checked_barriers = barriers.get();
  if (refusal) return not_run(*refusal);
  return {true, fmt::format("{} on {} cases{}", compute_sanitizer_tools, cases.size(),
                            has_checked_barriers ? "; barriers on the host shim" : "")};
}

}  // namespace

Finding sanitizers(KernelUnderTest& subject) {
  const std::vector<SizedProblem> sized = small_problems(subject);
  if (sized.empty()) return not_run("the kernel supports none of its cases");
  return subject.on_gpu() ? on_gpu(subject, sized) : on_host(subject, sized);
}

}  // namespace perceptile::testbed::gates
