#include "testbed/bundle/judge.hpp"

#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "testbed/bundle/session.hpp"
#include "testbed/gates/sanitizer_tool.hpp"
#include "testbed/gpu_turn.hpp"
#include "util/stopwatch.hpp"

namespace perceptile::testbed::bundle {
namespace {

constexpr double usual_seconds = 20;
constexpr std::int64_t large_steps = 10'000;
/// The work over the span from which it counts as spread, unless the function never has that much to do.
constexpr double min_parallelism = 8;

/// What the function must do on a case, in accesses, or in their worth of other work.
double useful_work(const Expectation& own) {
  return static_cast<double>(std::max(own.traced().accesses, own.traced().steps / 32));
}

class Judge {
 public:
  Judge(const Candidate& candidate, Oracle& oracle, const Options& options, Verdict& verdict)
      : candidate_(candidate), oracle_(oracle), options_(options), verdict_(verdict) {}

  void run(std::span<Expectation> cases) {
    entry_ = find_entry(candidate_.text, oracle_.function());
    for (Expectation& own : cases) (own.input().irregular ? irregular_ : regular_).push_back(&own);
    const SourceText source{candidate_.text +
                            entry_.harness(oracle_.function(), candidate_.must_match_types)};
    verdict_.gate("timing").detail = "nothing is timed on the host";
    if (!options_.gpu) return run_on_shim(source);

    Builder builder(source, options_.gpu, {.memory_bytes = options_.memory_bytes});
    const std::string binary = builder.build().shared_object;
    pass("build", "it is called through " + entry_.name);
    try {
      run_on_shim(source);
    } catch (const NeedsGpu& reason) {
      verdict_.gate("parallel").detail =
          fmt::format("only the host shim can tell, and it needs a GPU: {}", reason.what());
    }
    const auto start = [&] { return Session(command(builder), options_.gpu->index, binary, entry_); };
    std::optional<GpuTurn> turn(std::in_place, options_.gpu, GpuTurn::Kind::shared);
    {
      Session session = start();
      run_regular(session);
      run_irregular(session);
    }
    if (candidate_.wants_compute_sanitizer || verdict_.gate("sanitizers").status != Status::pass)
      sanitize(builder, binary);
    if (candidate_.timed.empty() || !entry_.on_device) {
      verdict_.gate("timing").detail = entry_.on_device ? "not asked for" : "it takes host pointers";
      return;
    }
    turn.emplace(options_.gpu, GpuTurn::Kind::alone);
    Session session = start();
    time(session);
  }

 private:
  [[nodiscard]] Command command(const Builder& builder, std::vector<std::string> tool = {},
                                std::vector<std::string> environment = {}) const {
    return {std::move(tool), builder.folder(), std::move(environment),
            options_.seconds > 0 ? options_.seconds : usual_seconds, options_.memory_bytes};
  }

  void pass(const std::string& name, std::string detail) {
    verdict_.gate(name) = {name, Status::pass, std::move(detail)};
  }

  void run_on_shim(const SourceText& source) {
    Builder builder(source, {}, {.memory_bytes = options_.memory_bytes});
    const auto environment = builder.checked_environment();
    if (!environment) throw NeedsGpu("the host's compiler has no AddressSanitizer");
    Session session(command(builder, {}, *environment), -1, builder.build_checked(), entry_);
    pass("build", "it is called through " + entry_.name);
    const std::vector<double> parallelism = run_regular(session);
    pass("sanitizers",
         fmt::format("AddressSanitizer and the shim's race tracking on {} cases", regular_.size()));
    judge_threads(parallelism);
    run_irregular(session);
  }

  /// Returns, for each large case, how many threads' worth of the function's work ran at once.
  std::vector<double> run_regular(Session& session) {
    std::int64_t max_steps = 0;
    for (const Expectation* own : regular_) max_steps = std::max(max_steps, own->traced().steps);
    std::vector<double> parallelism;
    int exact = 0;
    int inexact = 0;
    std::size_t large_and_telling = 0;
    for (Expectation* own : regular_) {
      const auto [tells, invoked] = session.check(*own);
      (own->is_exact() ? exact : inexact) += tells ? 1 : 0;
      if (own->traced().steps < std::min(large_steps, max_steps / 2)) continue;
      large_and_telling += tells ? 1 : 0;
      parallelism.push_back(std::min(static_cast<double>(invoked.work), useful_work(*own)) /
                            static_cast<double>(std::max<std::uint64_t>(invoked.span, 1)));
    }
    if (2 * large_and_telling <= parallelism.size())
      verdict_.reason = "rounding moves the function's own results too far to tell right from wrong";
    verdict_.gate("exact").detail = verdict_.gate("rounding").detail = "no case is of that kind";
    if (exact > 0) pass("exact", fmt::format("{} cases of whole numbers", exact));
    if (inexact > 0) pass("rounding", fmt::format("{} cases of real numbers", inexact));
    pass("memory", "guard bands, and all that the function leaves alone, are unchanged");
    return parallelism;
  }

  /// The session may be of no use afterwards.
  void run_irregular(Session& session) {
    GateResult& result = verdict_.gate("irregular");
    if (result.status == Status::not_run && !result.detail.empty()) return;
    if (irregular_.empty() || entry_.copies) {
      result.detail = entry_.copies ? "a wrapper that copies is not given them" : "no case is of that kind";
      return;
    }
    try {
      for (Expectation* own : irregular_) session.check(*own);
      pass("irregular",
           fmt::format("{} cases that overlap, are not aligned, or have odd sizes", irregular_.size()));
    } catch (const GateFailure& failure) {
      if (candidate_.is_strict) throw GateFailure{"irregular", failure.detail};
      result = {result.name, Status::not_run, "not required, and not met: " + failure.detail};
    }
  }

  void judge_threads(const std::vector<double>& parallelism) {
    double max_work = 0;
    for (const Expectation* own : regular_) max_work = std::max(max_work, useful_work(*own));
    const double needed = std::clamp(std::sqrt(max_work) / 4, 2.0, min_parallelism);
    const auto spread = std::ranges::count_if(parallelism, [&](double own) { return own >= needed; });
    verdict_.parallel = spread > 0;
    if (spread > 0) {
      return pass("parallel",
                  fmt::format("the work is spread over threads in {} of {} large cases, up to {} ways; the "
                              "largest has {} accesses",
                              spread, parallelism.size(), std::lround(std::ranges::max(parallelism)),
                              std::llround(max_work)));
    }
    verdict_.gate("parallel").detail = "one thread, or the host, does much of the work in every large case";
    if (candidate_.must_be_parallel) throw GateFailure{"parallel", verdict_.gate("parallel").detail};
  }

  void sanitize(const Builder& builder, const std::string& binary) {
    GateResult& result = verdict_.gate("sanitizers");
    const auto note = [&](const std::string& text) {
      result.detail += (result.detail.empty() ? "" : "; ") + text;
    };
    const auto program = find_cuda_tool("compute-sanitizer");
    if (!program) return note("compute-sanitizer was not found");
    for (const std::string tool : {"memcheck", "synccheck", "racecheck"}) {
      try {
        Session session(command(builder, gates::sanitizer_command(*program, tool)), options_.gpu->index,
                        binary, entry_);
        if (const std::string refusal = gates::report_in(session.process().output()); !refusal.empty())
          return note("compute-sanitizer refuses this machine: " + refusal);
        if (const std::string report = session.sanitize(regular_); !report.empty())
          throw GateFailure{"sanitizers", fmt::format("{}: {}", tool, report)};
      } catch (const BuildFailure&) {
        return note("compute-sanitizer did not start");
      } catch (const ProcessFailure& ended) {
        return note(tool + " " + ended.what());
      }
    }
    result.status = Status::pass;
    note("compute-sanitizer's memcheck, synccheck and racecheck");
  }

  void time(Session& session) {
    verdict_.gate("timing").detail = "the function can run no large input";
    for (const Input& input : candidate_.timed) {
      Expectation own(oracle_, input);
      if (!own.traced().fault.empty()) continue;
      try {
        const Bandwidth& found = verdict_.bandwidth.emplace(session.time(own));
        pass("timing",
             fmt::format("{:.1f} MB in {:.1f} us: {:.0f} GB/s, {:.0f}% of a copy's{}\non the input {}",
                         found.bytes / 1e6, found.microseconds, found.bytes / found.microseconds / 1e3,
                         100 * found.to_copy.value, GpuTurn::caveat(), input.text(oracle_.function())));
      } catch (const GateFailure& failure) {
        if (!failure.broke_limit) throw;
        verdict_.gate("timing").detail = failure.detail;
      }
      return;
    }
  }

  const Candidate& candidate_;
  Oracle& oracle_;
  const Options& options_;
  Verdict& verdict_;
  Entry entry_;
  std::vector<Expectation*> regular_, irregular_;
};

}  // namespace

Verdict judge(const Candidate& candidate, Oracle& oracle, std::span<Expectation> cases,
              const Options& options) {
  const Stopwatch watch;
  Verdict verdict;
  for (const char* name :
       {"build", "exact", "rounding", "memory", "sanitizers", "parallel", "irregular", "timing"})
    verdict.gates.push_back({name});
  const auto fail = [&](const GateFailure& failure) {
    for (GateResult& gate : verdict.gates) {
      if (gate.status != Status::pass) gate.detail = "another gate failed";
      if (gate.name == failure.gate) gate = {gate.name, Status::fail, failure.detail, 0, {}, options.seed};
    }
  };
  try {
    Judge(candidate, oracle, options, verdict).run(cases);
    if (verdict.reason.empty() && verdict.gate("sanitizers").status != Status::pass)
      verdict.reason = "nothing could check it for races: " + verdict.gate("sanitizers").detail;
  } catch (const GateFailure& failure) {
    fail(failure);
  } catch (const BuildFailure& failure) {
    fail({"build", failure.what()});
  } catch (const NoLauncher& reason) {
    verdict.gate("build").detail = verdict.reason = reason.what();
  } catch (const NeedsGpu& reason) {
    verdict.gate("build").detail = verdict.reason = std::string("it needs a GPU: ") + reason.what();
  }
  verdict.kind = verdict.first_failure() != nullptr ? Verdict::Kind::reject
                 : verdict.reason.empty()           ? Verdict::Kind::pass
                                                    : Verdict::Kind::unsupported;
  verdict.seconds = watch.seconds();
  return verdict;
}

}  // namespace perceptile::testbed::bundle
