#include "testbed/runner.hpp"

#include "testbed/build/builder.hpp"
#include "testbed/gpu_turn.hpp"
#include "util/stopwatch.hpp"

namespace perceptile::testbed {
namespace {

class Runner {
 public:
  explicit Runner(Subject& subject) : subject_(subject), options_(subject.options) {}

  Verdict run() {
    const Stopwatch watch;
    const bool loaded = build(verdict_.gates.emplace_back(GateResult{"build"}));
    bool goes_on = loaded;
    for (const Gate& gate : subject_.gates()) {
      GateResult result{gate.name};
      if (!goes_on) {
        result.detail =
            verdict_.first_failure() != nullptr ? "an earlier gate failed" : "the kernel was not built";
      } else if (!is_wanted(gate)) {
        result.detail = "not asked for";
      } else {
        check(gate, result, gate.is_slow && !options_.names_gate(gate.name) ? 1 : options_.seeds);
        goes_on = result.status != Status::fail ||
                  (options_.continues_after_failure && result.failure != Failure::limit_exceeded);
      }
      verdict_.gates.push_back(std::move(result));
    }
    for (const Gate& gate : options_.weak_checks ? subject_.weak_checks() : std::vector<Gate>{}) {
      GateResult& result = verdict_.weak_checks.emplace_back(GateResult{gate.name});
      if (loaded) check(gate, result, 1);
    }
    if (loaded) subject_.complete(verdict_);
    verdict_.conclude();
    verdict_.seconds = watch.seconds();
    return std::move(verdict_);
  }

 private:
  [[nodiscard]] bool is_wanted(const Gate& gate) const {
    return gate.is_mandatory || (options_.asks_for(gate.name) && !(gate.is_timed && options_.skips_timing));
  }

  /// A gate keeps its first failure.
  void record(const Rejection& rejection, GateResult& result) const {
    if (result.status == Status::fail) return;
    result = {.name = result.name,
              .status = Status::fail,
              .detail = rejection.detail,
              .failure = rejection.cause,
              .seed = subject_.seed - rejection.earlier_seeds,
              .seeds = rejection.earlier_seeds + 1,
              .failing_case = subject_.case_of(rejection),
              .fails_alone = rejection.fails_alone,
              .element = rejection.element};
  }

  /// Runs a half of the build gate, and returns whether it succeeded.
  bool try_to(const std::function<void()>& step, GateResult& result) {
    try {
      step();
      return true;
    } catch (const BuildFailure& failure) {
      record({Failure::does_not_build, failure.what()}, result);
    } catch (const Rejection& rejection) {
      record(rejection, result);
    } catch (const Unsupported& reason) {
      result.status = Status::not_run;
      result.detail = verdict_.reason = reason.what();
    }
    return false;
  }

  /// Returns whether a worker has loaded the subject, so that the other gates can run.
  bool build(GateResult& result) {
    const Stopwatch watch;
    const bool built = try_to([&] { result = {result.name, Status::pass, subject_.build()}; }, result);
    const auto load = [&] {
      const GpuTurn turn(options_.gpu, GpuTurn::Kind::shared);
      subject_.load();
    };
    // A forbidden import leaves a binary that the other gates can run.
    const bool can_load =
        built || (options_.continues_after_failure && result.failure == Failure::forbidden_import);
    const bool loaded = can_load && try_to(load, result);
    result.seconds = watch.seconds();
    return loaded;
  }

  void check(const Gate& gate, GateResult& result, int seeds) {
    const bool is_alone = gate.is_timed && !options_.weak_checks;
    const GpuTurn turn(subject_.takes_own_turns() ? std::nullopt : options_.gpu,
                       is_alone ? GpuTurn::Kind::alone : GpuTurn::Kind::shared);
    const Stopwatch watch;
    try {
      for (int i = 0; i < seeds && (i == 0 || result.status == Status::pass || gate.is_mandatory); ++i) {
        subject_.seed = options_.seed + i;
        Finding finding = gate.check();
        result.status = finding.ran ? Status::pass : Status::not_run;
        result.failure = finding.waived;
        result.detail = finding.detail;
        if (i > 0 && finding.ran) result.detail += fmt::format(", in each of {} seeds", i + 1);
        if (is_alone) result.detail += GpuTurn::caveat();
        result.budget_used = std::max(result.budget_used, finding.budget_used);
        if (finding.timing) verdict_.timings.push_back(*std::move(finding.timing));
      }
    } catch (const Rejection& rejection) {
      record(rejection, result);
      subject_.stop_worker();
    } catch (const BuildFailure& failure) {
      // The source has been built once, so only this gate's further build is at fault.
      result.status = Status::not_run;
      result.detail = failure.what();
    }
    result.seconds = watch.seconds();
  }

  Subject& subject_;
  const Options& options_;
  Verdict verdict_;
};

}  // namespace

Verdict run_gates(Subject& subject) { return Runner(subject).run(); }

void require_named_gates(Verdict& verdict, const Options& options) {
  const auto has_passed = [&](const std::string& name) {
    const auto gate = std::ranges::find(verdict.gates, name, &GateResult::name);
    return gate != verdict.gates.end() && gate->status == Status::pass;
  };
  if (verdict.kind == Verdict::Kind::pass && !std::ranges::all_of(options.gates, has_passed)) {
    verdict.kind = Verdict::Kind::unsupported;
    verdict.reason = "a gate that was asked for could not run";
  }
}

}  // namespace perceptile::testbed
