#include "testbed/verify.hpp"

#include <mutex>
#include <span>
#include <utility>

#include "perceptile/error.hpp"
#include "testbed/function/bundle.hpp"
#include "testbed/function/gates.hpp"
#include "testbed/jobs.hpp"
#include "testbed/operation/gates/kernel_under_test.hpp"
#include "util/stopwatch.hpp"

namespace perceptile::testbed {
namespace {

Verdict verify_kernel(const std::string& source, const Options& options) {
  KernelUnderTest kernel(source, options);
  return run_gates(kernel);
}

/// A bundle faces its function's gates, and then its operation's if it was made with --op.
Verdict verify_bundle(const std::filesystem::path& folder, const Options& options) {
  const function::Bundle bundle = function::load_bundle(folder);
  if (bundle.operation.empty() && (!options.only_case.empty() || !options.against.empty()))
    throw Error("--case and --against need a bundle that was made with --op");
  Verdict of_function = function::verify_against_function(folder, bundle, options);
  const bool goes_on = of_function.kind == Verdict::Kind::pass ||
                       (of_function.kind == Verdict::Kind::reject && options.continues_after_failure &&
                        of_function.gate("build").status == Status::pass);
  if (bundle.operation.empty() || !goes_on) return of_function;

  Verdict verdict = verify_kernel(function::launcher_file(folder).string(), options);
  for (GateResult& gate : std::span(of_function.gates).subspan(1)) {
    gate.name.insert(0, "function ");
    verdict.gates.push_back(std::move(gate));
  }
  if (of_function.kind == Verdict::Kind::reject) verdict.kind = Verdict::Kind::reject;
  verdict.parallel = of_function.parallel;
  verdict.bandwidth = of_function.bandwidth;
  return verdict;
}

std::vector<std::string> suite_sources(const std::string& folder) {
  std::vector<std::string> sources;
  if (folder.empty()) {
    for (const Operation& operation : operations()) {
      for (const Builtin& builtin : operation.builtins) sources.push_back(operation.name_of(builtin));
    }
    return sources;
  }
  if (!std::filesystem::is_directory(folder)) throw Error(fmt::format("'{}' is not a folder", folder));
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() == ".cu") sources.push_back(entry.path().string());
  }
  if (sources.empty()) throw Error(fmt::format("'{}' holds no .cu file", folder));
  std::ranges::sort(sources);
  return sources;
}

}  // namespace

Verdict verify(const std::string& source, const Options& options) {
  const Stopwatch watch;
  Verdict verdict =
      std::filesystem::is_directory(source) ? verify_bundle(source, options) : verify_kernel(source, options);
  verdict.source = source;
  verdict.seconds = watch.seconds();
  const auto has_passed = [&](const std::string& name) {
    const auto gate = std::ranges::find(verdict.gates, name, &GateResult::name);
    return gate != verdict.gates.end() && gate->status == Status::pass;
  };
  if (verdict.kind == Verdict::Kind::pass && !std::ranges::all_of(options.gates, has_passed)) {
    verdict.kind = Verdict::Kind::unsupported;
    verdict.reason = "a gate that was asked for could not run";
  }
  return verdict;
}

SuiteResult verify_suite(const Suite& suite, const Options& options) {
  const auto saved = suite.baseline.empty() ? std::nullopt : std::optional(Baseline::load(suite.baseline));
  const std::vector<std::string> sources = suite_sources(suite.folder);
  SuiteResult result{std::vector<Verdict>(sources.size())};
  std::mutex reporting;
  for_each_job(sources.size(), suite.jobs, [&](std::size_t i) {
    result.verdicts[i] = verify(sources[i], options);
    const std::scoped_lock lock(reporting);
    suite.on_verdict(result.verdicts[i]);
  });
  const Baseline now = Baseline::of(result.verdicts, options);
  if (saved) result.changes = compare(*saved, now);
  if (!suite.save.empty()) now.save(suite.save);
  return result;
}

}  // namespace perceptile::testbed
