#include "testbed/verify.hpp"

#include "perceptile/error.hpp"
#include "testbed/gates/gates.hpp"
#include "testbed/gates/shapes.hpp"
#include "testbed/gpu_turn.hpp"
#include "util/stopwatch.hpp"

namespace perceptile::testbed {
namespace {

using Gate = gates::Finding (*)(Trial&);

/// Those after the build, in the order of `gate_names`.
constexpr std::array<Gate, 6> later_gates{gates::exact,      gates::rounding, gates::memory,
                                          gates::sanitizers, gates::training, gates::timing};

void record(GateResult& result, const Rejection& rejection, std::uint64_t seed) {
  result = {result.name, Status::fail,           rejection.detail,      result.seconds,   {},
            seed,        rejection.failing_case, rejection.fails_alone, rejection.element};
}

std::string describe_imports(const std::vector<std::string>& names) {
  std::string text = "it imports ";
  for (std::size_t i = 0; i < std::min<std::size_t>(names.size(), 6); ++i)
    text += (i > 0 ? ", " : "") + names[i];
  return text + (names.size() > 6 ? " and more" : "") +
         "; launch may only enqueue its own work on its stream";
}

class Verifier {
 public:
  Verifier(const Options& options, Verdict& verdict) : options_(options), verdict_(verdict) {}

  [[nodiscard]] Trial& trial() { return *trial_; }

  /// Whether there is a kernel for the other gates.
  bool build() {
    GateResult& result = verdict_.gates[0];
    const Stopwatch watch;
    bool loaded = false;
    try {
      trial_.emplace(verdict_.source, options_);
      result = {result.name, Status::pass,
                trial_->builder() == nullptr ? "part of this program" : "its imports are allowed"};
      if (!trial_->forbidden_imports().empty())
        record(result, {describe_imports(trial_->forbidden_imports())}, options_.seed);
      if (result.status == Status::pass || options_.past_failures) loaded = load();
    } catch (const BuildFailure& failure) {
      record(result, {failure.what()}, options_.seed);
    } catch (const NeedsGpu& reason) {
      result.detail = verdict_.reason = std::string("it needs a GPU: ") + reason.what();
    } catch (const Rejection& rejection) {
      if (result.status != Status::fail) record(result, rejection, options_.seed);
    }
    result.seconds = watch.seconds();
    return loaded;
  }

  /// Whether later gates can run.
  bool run(Gate gate, GateResult& result, int seeds) {
    const bool is_timed = gate == gates::timing && !options_.weak_checks;
    const GpuTurn turn(options_.gpu, is_timed ? GpuTurn::Kind::alone : GpuTurn::Kind::shared);
    const Stopwatch watch;
    bool go_on = true;
    try {
      for (int i = 0; i < seeds && (i == 0 || result.status == Status::pass); ++i) {
        trial_->seed = options_.seed + i;
        gates::Finding finding = gate(*trial_);
        result.status = finding.ran ? Status::pass : Status::not_run;
        result.detail = finding.detail + (i > 0 ? ", in each of " + std::to_string(i + 1) + " seeds" : "");
        if (is_timed) result.detail += GpuTurn::caveat();
        result.budget_used = std::max(result.budget_used, finding.budget_used);
        if (finding.timing) verdict_.timings.push_back(*std::move(finding.timing));
      }
    } catch (const Rejection& rejection) {
      record(result, rejection, trial_->seed);
      trial_->dismiss_worker();
      go_on = options_.past_failures && !rejection.broke_limit;
    } catch (const BuildFailure& failure) {
      result.detail = failure.what();
    }
    result.seconds = watch.seconds();
    return go_on;
  }

 private:
  bool load() {
    const GpuTurn turn(options_.gpu, GpuTurn::Kind::shared);
    Query nothing;
    trial_->ask(nothing);
    const Operation& operation = trial_->operation();
    verdict_.kernel_name = trial_->kernel().name;
    verdict_.operation = &operation;
    verdict_.precision = trial_->precision();
    verdict_.resources = trial_->resources();
    if (options_.only_case) operation.require_testable(options_.only_case->dims);
    for (const perceptile_dims& dims : options_.probes) {
      if (operation.variant_of(dims) != nullptr && !gates::shape_of(*trial_, dims))
        verdict_.declined.push_back(dims);
    }
    return true;
  }

  const Options& options_;
  Verdict& verdict_;
  std::optional<Trial> trial_;
};

}  // namespace

Verdict verify(const std::string& source, const Options& options, const Keep& keep) {
  const Stopwatch watch;
  Verdict verdict;
  verdict.source = source;
  for (const std::string_view name : gate_names) verdict.gates.push_back({std::string(name)});
  Verifier verifier(options, verdict);
  const bool loaded = verifier.build();
  bool go_on = loaded;
  for (std::size_t i = 0; i < later_gates.size(); ++i) {
    GateResult& result = verdict.gates[i + 1];
    const bool named = std::ranges::count(options.gates, result.name) > 0;
    const bool is_slow = later_gates[i] == gates::sanitizers || later_gates[i] == gates::timing;
    if (!go_on) {
      result.detail =
          verdict.first_failure() != nullptr ? "an earlier gate failed" : "the kernel was not built";
    } else if ((!named && !options.gates.empty()) ||
               (options.skips_timing && later_gates[i] == gates::timing)) {
      result.detail = "not asked for";
    } else {
      go_on = verifier.run(later_gates[i], result, is_slow && !named ? 1 : options.seeds);
    }
  }
  if (options.weak_checks) {
    verdict.weak_checks = {{"allclose"}, {"literals"}};
    if (loaded) verifier.run(gates::allclose_on_five_seeds, verdict.weak_checks[0], 1);
    if (loaded) verifier.run(gates::tiny_literals, verdict.weak_checks[1], 1);
  }

  // With every gate asked for, the rounding gate is the one that must have run.
  const bool judged = options.gates.empty()
                          ? verdict.gates[2].status == Status::pass
                          : std::ranges::all_of(options.gates, [&](const std::string& name) {
                              return verdict.gate(name).status == Status::pass;
                            });
  verdict.kind = verdict.first_failure() != nullptr ? Verdict::Kind::reject
                 : judged                           ? Verdict::Kind::pass
                                                    : Verdict::Kind::unsupported;
  if (verdict.kind == Verdict::Kind::unsupported && verdict.reason.empty())
    verdict.reason = options.gates.empty()
                         ? "it supports none of the testbed's cases; name one that it takes with --case"
                         : "a gate that was asked for could not run";
  if (verdict.kind == Verdict::Kind::pass && keep && verifier.trial().builder() != nullptr)
    keep(*verifier.trial().builder(), verifier.trial().loadable());
  verdict.seconds = watch.seconds();
  return verdict;
}

}  // namespace perceptile::testbed
