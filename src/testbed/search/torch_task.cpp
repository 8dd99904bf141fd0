// A search over solutions of a PyTorch task, which perceptile.testing judges in a process of its own.
#include <fmt/format.h>

#include "sys/process.hpp"
#include "sys/shell.hpp"
#include "testbed/findings.hpp"
#include "testbed/search/search.hpp"
#include "util/display.hpp"
#include "util/files.hpp"

namespace perceptile::testbed::search {
namespace {

namespace fs = std::filesystem;

/// perceptile.testing has a time limit of its own, which gives the better message.
constexpr double spare_seconds = 60;
constexpr double default_seconds = 600;

/// The parts of a shell command, quoted.
struct Check {
  std::string flags;  ///< with the interpreter
  std::string task;
};

Verdict judge(const Check& command, const std::string& file, const Options& options, std::uint64_t seed) {
  const double seconds = options.seconds > 0 ? options.seconds : default_seconds;
  const std::string device = options.gpu ? fmt::format("cuda:{}", options.gpu->index) : "cpu";
  return report_of_findings(
             shell_output(
                 fmt::format("{} --findings --device {} --seed {} --time-limit {} -- {}", command.flags,
                             device, seed, seconds, command.task + " " + shell_word(file)),
                 "", {seconds + spare_seconds, options.memory_bytes}))
      .verdicts.at(0);
}

/// Both were timed beside PyTorch. The interval holds wherever both of theirs do.
void relate(Speed& speed, const Speed& start) {
  const Interval& own = speed.to_baseline;
  const Interval& other = start.to_baseline;
  speed.to_baseline = {own.value / other.value, own.low / other.high, own.high / other.low};
}

Verdict verify_solution(const Check& command, const std::string& file, const Options& options) {
  Verdict verdict = judge(command, file, options, options.seed);
  for (int more = 1; more < options.seeds && verdict.kind == Verdict::Kind::pass; ++more)
    verdict = judge(command, file, options, options.seed + more);
  if (options.against.empty() || verdict.timings.empty()) return verdict;
  const Verdict start = judge(command, options.against, options, options.seed);
  if (start.timings.empty()) throw Error("the kernel to start from was rejected when it was timed again");
  Timing& timing = verdict.timings[0];
  relate(timing.overall, start.timings[0].overall);
  for (std::size_t i = 0; i < timing.cases.size(); ++i) {
    relate(timing.cases[i].warm, start.timings[0].cases.at(i).warm);
    relate(timing.cases[i].cold, start.timings[0].cases.at(i).cold);
  }
  return verdict;
}

}  // namespace

bool Settings::names_torch_task() const {
  return operation.ends_with(".py") || fs::exists(fs::path(operation) / "func_forward.py") ||
         fs::exists(fs::path(operation) / "func_backward.py");
}

void aim_at_torch_task(Plan& plan, const Settings& settings) {
  const fs::path task = fs::path(settings.operation).lexically_normal();
  const bool is_folder = fs::is_directory(task);
  if (settings.is_backward && !is_folder) throw Error("--backward needs a robust-kbench task's folder");
  const std::string entry = !is_folder ? "ModelNew" : settings.is_backward ? "backward" : "forward";
  plan.torch_task = {.source = read_file(is_folder ? task / fmt::format("func_{}.py", entry) : task),
                     .entry = entry,
                     .extension = !settings.from.empty() ? fs::path(settings.from).extension().string()
                                  : is_folder            ? ".cu"
                                                         : ".py"};
  if (!settings.from.empty()) plan.start = read_file(settings.from);
  if (plan.start.empty() && settings.command.empty() && settings.endpoint.url.empty())
    throw Error("nothing can translate the task: pass --endpoint or --proposer, or a solution with --from");
  plan.folder = "runs/optimize-" + (task.has_stem() ? task : task.parent_path()).stem().string();

  std::string flags = settings.is_backward ? " --backward" : "";
  for (const std::string& shape : settings.shapes) flags += " --shape " + shell_word(shape);
  if (!settings.arithmetic.empty()) flags += " --arithmetic " + settings.arithmetic;
  const Check command{shell_word(settings.python) + " -m perceptile.testing" + flags,
                      shell_word(task.string())};
  plan.task = command.task + flags;
  // A fault of the task or of the installation must not pass for the rejection of every candidate.
  const TemporaryFolder folder;
  const fs::path no_solution = folder.path() / "empty.py";
  write_atomically(no_solution, "");
  naming(settings.operation, [&] { judge(command, no_solution.string(), plan.options, 0); });
  plan.verify = [command](const std::string& file, const Options& options) {
    return verify_solution(command, file, options);
  };
  plan.jobs = 1;  // each check times its candidate
}

}  // namespace perceptile::testbed::search
