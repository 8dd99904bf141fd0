#include "testbed/verify.hpp"

#include <mutex>
#include <set>
#include <span>
#include <utility>

#include "perceptile/error.hpp"
#include "testbed/function/bundle.hpp"
#include "testbed/function/gates.hpp"
#include "testbed/jobs.hpp"
#include "testbed/operation/gates/kernel_under_test.hpp"
#include "util/files.hpp"
#include "util/source_text.hpp"
#include "util/stopwatch.hpp"
#include "util/text.hpp"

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

/// A kernel of the ABI, or with a task, a launcher.
struct Member {
  std::string source;
  std::optional<launcher::Task> task{};
};

std::vector<Member> members_of(const Suite& suite) {
  namespace fs = std::filesystem;
  std::vector<Member> members;
  if (suite.folder.empty()) {
    for (const Operation& operation : operations()) {
      for (const Builtin& builtin : operation.builtins) members.push_back({operation.name_of(builtin)});
    }
    return members;
  }
  if (!fs::is_directory(suite.folder)) throw Error(fmt::format("'{}' is not a folder", suite.folder));
  std::set<fs::path> named;
  for (const fs::path& file : fs::directory_iterator(suite.folder)) {
    if (file.extension() == ".cu") members.push_back({file});
    if (file.extension() != ".check") continue;
    const launcher::Task& task = members.emplace_back(Member{file, suite.read_task(file)}).task.value();
    named.insert({fs::weakly_canonical(task.file), fs::weakly_canonical(task.reference_file)});
  }
  std::erase_if(members,
                [&](const Member& member) { return named.contains(fs::weakly_canonical(member.source)); });
  if (members.empty()) throw Error(fmt::format("'{}' holds no .cu or .check file", suite.folder));
  for (Member& member : members) {
    if (member.task || !fs::is_regular_file(member.source)) continue;
    const std::string text = with_local_headers(read_file(member.source), member.source);
    if (text.find("<<<") != std::string::npos && lower_case(text).find("perceptile") == std::string::npos)
      member.task.emplace().file = member.source;
  }
  std::ranges::sort(members, {}, &Member::source);
  return members;
}

Verdict verify_member(const Member& member, const Options& options) {
  if (!member.task) return verify(member.source, options);
  const auto check = [&] { return launcher::verify(*member.task, options); };
  Verdict verdict = member.source == member.task->file ? check() : naming(member.source, check);
  verdict.source = member.source;
  return verdict;
}

}  // namespace

Verdict verify(const std::string& source, const Options& options) {
  const Stopwatch watch;
  Verdict verdict =
      std::filesystem::is_directory(source) ? verify_bundle(source, options) : verify_kernel(source, options);
  verdict.source = source;
  verdict.seconds = watch.seconds();
  require_named_gates(verdict, options);
  return verdict;
}

SuiteResult verify_suite(const Suite& suite, const Options& options) {
  const auto saved = suite.baseline.empty() ? std::nullopt : std::optional(Baseline::load(suite.baseline));
  const std::vector<Member> members = members_of(suite);
  SuiteResult result{std::vector<Verdict>(members.size())};
  std::mutex reporting;
  for_each_job(members.size(), suite.jobs, [&](std::size_t i) {
    result.verdicts[i] = verify_member(members[i], options);
    const std::scoped_lock lock(reporting);
    suite.on_verdict(result.verdicts[i]);
  });
  const Baseline now = Baseline::of(result.verdicts, options);
  if (saved) result.changes = compare(*saved, now);
  if (!suite.save.empty()) now.save(suite.save);
  return result;
}

}  // namespace perceptile::testbed
