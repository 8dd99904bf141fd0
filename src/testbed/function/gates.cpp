#include "testbed/function/gates.hpp"

#include <cmath>
#include <deque>
#include <map>

#include "perceptile/error.hpp"
#include "testbed/function/grid_caps.hpp"
#include "util/source_text.hpp"

namespace perceptile::testbed::function {
namespace {

constexpr double default_seconds = 20;
constexpr std::int64_t large_steps = 10'000;
/// The work over the span from which it counts as spread, unless the function never has that much to do.
constexpr double min_parallelism = 8;

/// What the function must do on a case, in accesses, or in their worth of other work.
double useful_work(const Expectation& expectation) {
  return static_cast<double>(std::max(expectation.traced().accesses, expectation.traced().steps / 32));
}

/// One call is checked for all of these gates at once.
enum class Check : std::uint8_t { exact, rounding, memory, sanitizers };

Check check_that_failed(Failure cause, const Expectation& expectation) {
  switch (cause) {
    case Failure::guard_violation:
      return Check::memory;
    case Failure::out_of_bounds:
    case Failure::divergent_barrier:
    case Failure::wrong_stream:
    case Failure::race:
    case Failure::sanitizer_report:
      return Check::sanitizers;
    default:
      return expectation.is_exact() ? Check::exact : Check::rounding;
  }
}

/// What came of calling the translation on one seed's regular cases.
struct CaseResults {
  std::map<Check, Rejection> failures;  ///< the first of each gate
  bool is_cut_short = false;
  int agreed = 0;
  int exact = 0, inexact = 0;  ///< the cases that agreed conclusively
  bool is_conclusive = true;
  std::vector<double>
      parallelism;  ///< for each large case, how many threads' worth of work ran at once on the shim
};

class FunctionUnderTest final : public Subject {
 public:
  FunctionUnderTest(const Candidate& candidate, Oracle& oracle, std::span<Expectation> cases,
                    const Options& settings)
      : Subject(settings), candidate_(candidate), oracle_(oracle) {
    for (Expectation& expectation : cases)
      (expectation.input().irregular ? irregular_ : regular_).push_back(&expectation);
  }

  std::string build() override {
    entry_ = find_entry(candidate_.text, oracle_.function());
    const SourceText source{candidate_.text +
                            entry_.harness(oracle_.function(), candidate_.must_match_types)};
    const BuildLimits limits{.memory_bytes = options.memory_bytes};
    if (options.gpu) {
      Builder& builder = gpu_builder_.emplace(source, options.gpu, limits);
      gpu_.emplace(setup_for(builder, options.gpu->index), std::vector<std::string>{},
                   builder.build().shared_object, entry_, options.gpu);
    }
    if_shim_can([&] {
      Builder& builder = shim_builder_.emplace(source, std::nullopt, limits);
      const auto environment = builder.checked_environment();
      if (!environment) throw NeedsGpu("the host's compiler has no AddressSanitizer");
      shim_.emplace(setup_for(builder, WorkerSetup::host), *environment, builder.build_checked(), entry_);
    });
    if (candidate_.is_from_model)
      (gpu_ ? gpu_builder_ : shim_builder_)->require_imports(Imports::of_function);
    return "it is called through " + entry_.name;
  }

  void load() override {
    if (shim_) if_shim_can([&] { shim_->start(); });
    if (gpu_) gpu_->start();
  }

  // The regular and irregular cases cost little beside the build, so --gate does not skip them.
  std::vector<Gate> gates() override {
    return {
        {.name = "exact", .check = [this] { return numbers(Check::exact); }, .is_mandatory = true},
        {.name = "rounding", .check = [this] { return numbers(Check::rounding); }, .is_mandatory = true},
        {.name = "memory", .check = [this] { return memory(); }, .is_mandatory = true},
        {.name = "sanitizers", .check = [this] { return sanitizers(); }, .is_mandatory = true},
        {.name = "parallel", .check = [this] { return parallel(); }, .is_mandatory = true, .is_slow = true},
        {.name = "grid", .check = [this] { return grid(); }, .is_mandatory = true, .is_slow = true},
        {.name = "irregular", .check = [this] { return irregular(); }, .is_mandatory = true},
        {.name = "timing",
         .check = [this] { return timing(); },
         .is_slow = true,
         .is_timed = !candidate_.timed.empty()}};
  }

  [[nodiscard]] bool takes_own_turns() const override { return true; }

  void stop_worker() override {
    for (Session* session : sessions()) session->stop();
  }

  void complete(Verdict& verdict) const override {
    verdict.parallel = is_parallel_;
    verdict.bandwidth = bandwidth_;
    if (verdict.first_failure() != nullptr) return;
    if (results_.empty()) {
      verdict.reason = "its cases could not run: " + verdict.gate("exact").detail;
    } else if (!results_.front().is_conclusive) {
      verdict.reason = "rounding moves the function's own results too far to tell right from wrong";
    } else if (verdict.gate("sanitizers").status != Status::pass) {
      verdict.reason = "nothing could check it for races: " + verdict.gate("sanitizers").detail;
    } else if (shim_ && verdict.gate("grid").status != Status::pass) {
      verdict.reason = verdict.gate("grid").detail;
    }
  }

 private:
  [[nodiscard]] WorkerSetup setup_for(const Builder& builder, int gpu) const {
    return {.folder = builder.folder(),
            .gpu = gpu,
            .seconds = options.seconds > 0 ? options.seconds : default_seconds,
            .memory_bytes = options.memory_bytes};
  }

  /// With a GPU, the gates can do without the shim.
  void if_shim_can(const std::function<void()>& step) try { step(); } catch (const NeedsGpu& reason) {
    if (!options.gpu) throw;
    shim_.reset();
    why_no_shim_ = reason.what();
  }

  /// The shim comes first, since it says most about a fault.
  std::vector<Session*> sessions() {
    std::vector<Session*> all;
    if (shim_) all.push_back(&*shim_);
    if (gpu_) all.push_back(&*gpu_);
    return all;
  }

  [[nodiscard]] int earlier_seeds() const { return static_cast<int>(seed - options.seed); }

  /// For the first seed, `stored`. For a later one, the same sizes with other contents, which `drawn` then
  /// holds. A draw is left out if the function cannot run it, or if it is less regular than the stored one.
  std::vector<Expectation*> cases_for_seed(const std::vector<Expectation*>& stored,
                                           std::deque<Expectation>& drawn) {
    if (earlier_seeds() == 0) return stored;
    std::vector<Expectation*> cases;
    for (const Expectation* original : stored) {
      Input input = original->input();
      for (Argument& argument : input.arguments)
        argument.fill.seed = static_cast<std::uint32_t>(scramble(seed, argument.fill.seed));
      const Traced& traced = drawn.emplace_back(oracle_, input).traced();
      const bool indexes_backwards =
          std::ranges::any_of(traced.arrays, [](const Footprint& array) { return array.extent.first < 0; });
      if (traced.fault.empty() && (!traced.not_finite || original->traced().not_finite) &&
          (input.irregular || !indexes_backwards))
        cases.push_back(&drawn.back());
    }
    return cases;
  }

  /// Adds to `results`, whose counts become those of `session`.
  void run_regular(Session& session, const std::vector<Expectation*>& cases, CaseResults& results) const {
    std::int64_t max_steps = 0;
    for (const Expectation* expectation : cases) max_steps = std::max(max_steps, expectation->traced().steps);
    results.agreed = results.exact = results.inexact = 0;
    int large = 0;
    int large_and_conclusive = 0;
    for (Expectation* expectation : cases) {
      if (results.is_cut_short) return;
      try {
        const auto [is_conclusive, invoked] = session.check(*expectation);
        ++results.agreed;
        (expectation->is_exact() ? results.exact : results.inexact) += is_conclusive ? 1 : 0;
        if (expectation->traced().steps < std::min(large_steps, max_steps / 2)) continue;
        ++large;
        large_and_conclusive += is_conclusive ? 1 : 0;
        if (!shim_ || &session != &*shim_) continue;
        results.parallelism.push_back(std::min(static_cast<double>(invoked.work), useful_work(*expectation)) /
                                      static_cast<double>(std::max<std::uint64_t>(invoked.span, 1)));
      } catch (Rejection& rejection) {
        rejection.earlier_seeds = earlier_seeds();
        results.failures.emplace(check_that_failed(rejection.cause, *expectation), rejection);
        results.is_cut_short = !options.continues_after_failure || rejection.cause == Failure::limit_exceeded;
      }
    }
    if (2 * large_and_conclusive <= large) results.is_conclusive = false;
  }

  /// The first gate to ask runs the current seed's cases, and the others read what came of them.
  const CaseResults& results() {
    if (earlier_seeds() < std::ssize(results_)) return results_[earlier_seeds()];
    CaseResults results;
    results.is_cut_short = !results_.empty() && results_.back().is_cut_short;
    if (!results.is_cut_short) {
      std::deque<Expectation> drawn;
      const std::vector<Expectation*> cases = cases_for_seed(regular_, drawn);
      for (Session* session : sessions()) run_regular(*session, cases, results);
    }
    return results_.emplace_back(std::move(results));
  }

  /// Throws the gate's failure. Otherwise returns whether enough cases ran for the gate to pass.
  bool has_evidence_for(Check check) {
    const CaseResults& found = results();
    if (const auto failure = found.failures.find(check); failure != found.failures.end())
      throw Rejection(failure->second);
    return !found.is_cut_short && (found.agreed > 0 || found.failures.empty());
  }

  Finding numbers(Check check) {
    if (!has_evidence_for(check)) return not_run("another gate failed");
    const int count = check == Check::exact ? results().exact : results().inexact;
    if (count == 0)
      return not_run(results().failures.empty() ? "no case is of that kind" : "another gate failed");
    return {true, fmt::format("{} cases of {} numbers", count, check == Check::exact ? "whole" : "real")};
  }

  Finding memory() {
    if (!has_evidence_for(Check::memory)) return not_run("another gate failed");
    return {true, "guard bands, and all that the function leaves alone, are unchanged"};
  }

  Finding sanitizers() {
    if (!has_evidence_for(Check::sanitizers)) return not_run("another gate failed");
    if (!tools_) tools_ = shim_ && !candidate_.wants_every_sanitizer ? not_run("") : run_tools();
    if (!shim_) return *tools_;
    return {true, fmt::format("AddressSanitizer and the shim's race tracking on {} cases{}{}",
                              regular_.size(), tools_->detail.empty() ? "" : "; ", tools_->detail)};
  }

  /// The sanitizers that need a run of their own. They see the stored cases only.
  Finding run_tools() {
    if (const auto refusal = (gpu_ ? gpu_ : shim_)->sanitize(regular_)) return not_run(*refusal);
    return {true, gpu_ ? fmt::format("compute-sanitizer's {}", compute_sanitizer_tools) : "initcheck"};
  }

  Finding parallel() {
    if (!shim_) return not_run("only the host shim can tell, and " + why_no_shim_);
    const std::vector<double>& parallelism = results().parallelism;
    double max_work = 0;
    for (const Expectation* expectation : regular_) max_work = std::max(max_work, useful_work(*expectation));
    const double needed = std::clamp(std::sqrt(max_work) / 4, 2.0, min_parallelism);
    const auto spread = std::ranges::count_if(parallelism, [&](double ways) { return ways >= needed; });
    if (spread == 0 && !results().failures.empty()) return not_run("another gate failed");
    is_parallel_ = spread > 0;
    if (spread > 0) {
      return {true, fmt::format("the work is spread over threads in {} of {} large cases, up to {} ways; the "
                                "largest has {} accesses",
                                spread, parallelism.size(), std::lround(std::ranges::max(parallelism)),
                                std::llround(max_work))};
    }
    const std::string detail = "one thread, or the host, does much of the work in every large case";
    if (candidate_.must_be_parallel) throw Rejection{Failure::serial, detail};
    return {.ran = false, .detail = detail, .waived = Failure::serial};
  }

  Finding grid() {
    if (!shim_) return not_run("only the host shim can tell, and " + why_no_shim_);
    if (!results().failures.empty()) return not_run("another gate failed");
    return check_grid_caps(*shim_, gpu_ ? *gpu_ : *shim_, oracle_, regular_);
  }

  Finding irregular() {
    for (Session* session : sessions()) {
      for (Expectation* expectation : irregular_) {
        if (expectation->is_empty()) session->check(*expectation);
      }
    }
    return unusual_inputs();
  }

  Finding unusual_inputs() try {
    if (entry_.copies) return not_run("a wrapper that copies is not given them");
    if (irregular_.empty()) return not_run("no case is of that kind");
    std::deque<Expectation> drawn;
    const std::vector<Expectation*> cases = cases_for_seed(irregular_, drawn);
    for (Session* session : sessions()) {
      for (Expectation* expectation : cases) session->check(*expectation);
    }
    return {true, fmt::format("{} cases that overlap, are not aligned, or have odd sizes", cases.size())};
  } catch (Rejection& rejection) {
    rejection.earlier_seeds = earlier_seeds();
    if (candidate_.is_strict) throw;
    return {
        .ran = false, .detail = "not required, and not met: " + rejection.detail, .waived = rejection.cause};
  }

  Finding timing() {
    if (!gpu_) return not_run("nothing is timed on the host");
    if (!entry_.on_device) return not_run("it takes host pointers");
    if (candidate_.timed.empty()) return not_run("not asked for");
    for (const Input& input : candidate_.timed) {
      Expectation expectation(oracle_, input);
      if (!expectation.traced().fault.empty()) continue;
      gpu_->stop();  // so that no earlier call has left anything behind
      try {
        const Bandwidth& found = bandwidth_.emplace(gpu_->time(expectation));
        return {true,
                fmt::format("{:.1f} MB in {:.1f} us: {:.0f} GB/s, {:.0f}% of a copy's\non the input {}",
                            found.bytes / 1e6, found.microseconds, found.bytes / found.microseconds / 1e3,
                            100 * found.to_copy.value, input.text(oracle_.function()))};
      } catch (const Rejection& rejection) {
        if (rejection.cause != Failure::limit_exceeded) throw;
        return not_run(rejection.detail);
      }
    }
    return not_run("the function can run no large input");
  }

  const Candidate& candidate_;
  Oracle& oracle_;
  std::vector<Expectation*> regular_, irregular_;
  Entry entry_;
  std::optional<Builder> gpu_builder_, shim_builder_;
  std::optional<Session> gpu_, shim_;
  std::string why_no_shim_;
  std::deque<CaseResults> results_;  ///< one for each seed so far
  std::optional<Finding> tools_;
  std::optional<bool> is_parallel_;
  std::optional<Bandwidth> bandwidth_;
};

}  // namespace

Verdict verify_translation(const Candidate& candidate, Oracle& oracle, std::span<Expectation> cases,
                           const Options& options) {
  FunctionUnderTest subject(candidate, oracle, cases, options);
  return run_gates(subject);
}

Verdict verify_against_function(const std::filesystem::path& folder, const Bundle& bundle,
                                const Options& options) try {
  Oracle oracle(bundle.function, options.memory_bytes);
  std::vector<Expectation> cases;
  for (const Input& input : bundle.cases) {
    const std::string& fault = cases.emplace_back(oracle, input).traced().fault;
    if (!fault.empty())
      throw Error(fmt::format("{}: on case {} its function {}", folder.string(), cases.size(), fault));
  }
  const auto has_effect = [](const Expectation& expectation) {
    return !expectation.input().irregular && expectation.traced().total(&Footprint::changed) > 0;
  };
  if (std::ranges::none_of(cases, has_effect))
    throw Error(fmt::format("{}: its function has no effect in any of its cases", folder.string()));
  // A bundle with an operation meets every sanitizer at that operation's gate, and --case names what to time.
  return verify_translation(
      {.text = with_local_headers(bundle.launcher, launcher_file(folder)),
       .must_be_parallel = true,
       .wants_every_sanitizer = options.asks_for("sanitizers") && bundle.operation.empty(),
       .timed = options.only_case.empty() ? bundle.timed : std::vector<Input>{}},
      oracle, cases, options);
} catch (const BuildFailure& failure) {
  throw Error(fmt::format("{}: its function cannot be built: {}", folder.string(), failure.what()));
}

}  // namespace perceptile::testbed::function
