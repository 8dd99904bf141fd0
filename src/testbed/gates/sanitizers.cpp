// The gate for faults that leave the results right.
#include <future>

#include "testbed/gates/sanitizer_tool.hpp"
#include "testbed/gates/single_calls.hpp"

namespace perceptile::testbed::gates {
namespace {

struct Posed {
  Problem problem;
  std::int64_t workspace;
};

std::vector<Posed> small_problems(Trial& trial) {
  const Operation& operation = trial.operation();
  std::vector<Size> sizes = sizes_for(trial).small;
  if (operation.id != PERCEPTILE_DEFORM) sizes.insert(sizes.end(), {{2, 531, 3}, {2, 3, 531}, {531, 2, 3}});
  if (operation.id != PERCEPTILE_DEFORM && trial.on_gpu())
    sizes.insert(sizes.end(), {{64, 128, 64}, {67, 259, 131}});
  std::vector<Case> cases;
  add_cases(cases, fit(trial, sizes, operation.variants, Variants::in_turn), Values::both_signs,
            Spacing::dense);
  add_cases(cases, fit(trial, {sizes[5]}, operation.variants, Variants::each), Values::both_signs,
            Spacing::padded);
  add_each_form(cases, fit(trial, {{4, 8, 8}}, operation.variants, Variants::in_turn), Values::both_signs,
                Spacing::one_shifted);
  if (trial.options.only_case) cases = {*trial.options.only_case};
  std::vector<Posed> posed;
  for (const Case& own : cases) {
    const auto shape = shape_of(trial, own.dims);
    if (shape && own.spacing != Spacing::far) posed.push_back({trial.pose(own), shape->workspace});
  }
  return posed;
}

/// Returns why the tool could not run, or nothing if it found no fault.
std::optional<std::string> run_under(const Trial& trial, Worker& worker, const std::string& tool,
                                     const std::string& loadable, const std::vector<Posed>& cases) {
  const auto report = [&] { return report_in(worker.process().output()); };
  try {
    Load load{loadable};
    worker.ask(load, sanitizer_patience);
  } catch (const ProcessFailure& failure) {
    return tool +
           " did not start: " + (report().empty() ? Trial::rejection_for(failure, worker).detail : report());
  }
  if (!report().empty()) return tool + " refuses this machine: " + report();
  std::optional<Case> last;
  try {
    for (const Posed& posed : cases) {
      if (!report().empty()) break;
      last = posed.problem.source;
      Staging staging(posed.problem, trial.kernel().alignment, posed.workspace, nan_poison,
                      Call::Mode::sanitized);
      const Outcome outcome = worker.ask(staging.call, sanitizer_patience);
      if (outcome.status != 0)
        throw Rejection{tool + ": launch failed: " + outcome.status_text + "\n" + report(), last};
    }
    worker.process().restart_clock(sanitizer_patience);
    const int code = worker.process().finish();
    if (code == 0 && report().empty()) return {};
    if (code != reported_faults && report().empty())
      return tool + " ended with exit code " + std::to_string(code);
    throw Rejection{tool + ": " + report(), last};
  } catch (const ProcessFailure& failure) {
    Rejection rejection = Trial::rejection_for(failure, worker);
    if (!report().empty()) rejection.detail = tool + ": " + report();
    rejection.failing_case = last;
    throw Rejection(rejection);
  }
}

Finding on_host(Trial& trial, const std::vector<Posed>& cases) {
  const auto environment = trial.builder()->checked_environment();
  if (!environment) return not_run("the compiler has no AddressSanitizer");
  const std::string checked = trial.builder()->build_checked().string();
  const auto refusal =
      run_under(trial, *trial.fresh_worker({}, *environment), "AddressSanitizer", checked, cases);
  return refusal ? not_run(*refusal)
                 : Finding{true, "AddressSanitizer and race tracking on " + std::to_string(cases.size()) +
                                     " cases"};
}

/// To compute-sanitizer, as to the hardware, a warp that runs past a barrier and ends has arrived there. The
/// shim tells the two apart. Whatever else goes wrong on the shim may be its own limit, and is ignored.
bool barriers_pass_on_host(const Trial& trial) {
  Options options = trial.options;
  options.gpu.reset();
  options.seconds = 1;
  try {
    Trial own(trial.source, options);
    own.seed = trial.seed;
    Query nothing;
    own.ask(nothing);
    return !run_under(own, *own.fresh_worker(), "the shim", own.loadable(), small_problems(own));
  } catch (const Rejection& rejection) {
    if (rejection.detail.find("waits at the barrier") == std::string::npos) return false;
    throw Rejection{"on the host shim, " + rejection.detail, rejection.failing_case};
  } catch (const std::runtime_error&) {
    return false;
  }
}

Finding on_gpu(const Trial& trial, const std::vector<Posed>& cases) {
  auto barriers = std::async(std::launch::async, barriers_pass_on_host, std::cref(trial));
  const auto program = find_cuda_tool("compute-sanitizer");
  std::optional<std::string> refusal;
  if (!program) refusal = "compute-sanitizer was not found";
  std::vector<std::future<std::optional<std::string>>> runs;
  for (const std::string tool : {"memcheck", "synccheck", "racecheck", "initcheck"}) {
    if (!program) break;
    runs.push_back(std::async(std::launch::async, [&, tool] {
      return run_under(trial, *trial.fresh_worker(sanitizer_command(*program, tool)), tool, trial.loadable(),
                       cases);
    }));
  }
  for (auto& run : runs) {
    if (auto own = run.get()) refusal = std::move(own);
  }
  const std::string on_shim = barriers.get() ? "; barriers on the host shim" : "";
  return refusal ? not_run(*refusal)
                 : Finding{true, "memcheck, synccheck, racecheck and initcheck on " +
                                     std::to_string(cases.size()) + " cases" + on_shim};
}

}  // namespace

Finding sanitizers(Trial& trial) {
  const std::vector<Posed> posed = small_problems(trial);
  if (posed.empty()) return not_run("the kernel supports none of its cases");
  return trial.on_gpu() ? on_gpu(trial, posed) : on_host(trial, posed);
}

}  // namespace perceptile::testbed::gates
