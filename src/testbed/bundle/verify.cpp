#include "testbed/verify.hpp"

#include <fmt/format.h>

#include <utility>

#include "perceptile/error.hpp"
#include "testbed/bundle/bundle.hpp"
#include "testbed/bundle/judge.hpp"
#include "util/stopwatch.hpp"

namespace perceptile::testbed::bundle {
namespace {

Verdict against_function(const std::filesystem::path& folder, const Bundle& bundle, const Options& options) {
  Oracle oracle(bundle.function, options.memory_bytes);
  std::vector<Expectation> cases;
  for (const Input& input : bundle.cases) {
    const std::string& fault = cases.emplace_back(oracle, input).traced().fault;
    if (!fault.empty())
      throw Error(fmt::format("{}: on case {} its function {}", folder.string(), cases.size(), fault));
  }
  if (std::ranges::none_of(cases, [](const Expectation& own) {
        return !own.input().irregular && own.traced().total(&Footprint::changed) > 0;
      }))
    throw Error(folder.string() + ": its function has no effect in any of its cases");
  const auto wants = [&](const char* gate) {
    return options.gates.empty() || std::ranges::count(options.gates, gate) > 0;
  };
  return judge({.text = with_local_headers(bundle.launcher, launcher_file(folder)),
                .must_be_parallel = true,
                .wants_compute_sanitizer = wants("sanitizers") && bundle.operation.empty(),
                .timed = wants("timing") && !options.skips_timing ? bundle.timed : std::vector<Input>{}},
               oracle, cases, options);
}

}  // namespace

Verdict verify_bundle(const std::filesystem::path& folder, const Options& options) {
  const Stopwatch watch;
  const Bundle bundle = load_bundle(folder);
  if (bundle.operation.empty() && (options.only_case || !options.against.empty()))
    throw Error("--case and --against need a bundle that was made with --op");
  Verdict verdict;
  try {
    verdict = against_function(folder, bundle, options);
  } catch (const BuildFailure& failure) {
    throw Error(folder.string() + ": its function cannot be built: " + failure.what());
  }
  if (!bundle.operation.empty() && verdict.kind == Verdict::Kind::pass) {
    Verdict own = std::exchange(verdict, verify(launcher_file(folder).string(), options));
    for (GateResult& gate : own.gates) gate.name = "function " + gate.name;
    verdict.gates.insert(verdict.gates.end(), own.gates.begin() + 1, own.gates.end());
    verdict.parallel = own.parallel;
    verdict.bandwidth = own.bandwidth;
  }
  for (const std::string& name : options.gates) {
    const auto gate = std::ranges::find(verdict.gates, name, &GateResult::name);
    if (verdict.kind != Verdict::Kind::pass || (gate != verdict.gates.end() && gate->status == Status::pass))
      continue;
    verdict.kind = Verdict::Kind::unsupported;
    verdict.reason = "a gate that was asked for could not run";
  }
  verdict.source = folder.string();
  verdict.seconds = watch.seconds();
  return verdict;
}

}  // namespace perceptile::testbed::bundle
