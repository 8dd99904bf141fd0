#include "testbed/sanitizers.hpp"

#include <fmt/format.h>

#include <future>
#include <sstream>

#include "testbed/build/builder.hpp"

namespace perceptile::testbed {
namespace {

constexpr int exit_with_faults = 86;  ///< the exit code that compute-sanitizer is asked to give
constexpr std::string_view tool_prefix = "========= ";

std::vector<std::string> sanitizer_command(const std::filesystem::path& program, const std::string& tool) {
  std::vector<std::string> command{program.string(), "--tool=" + tool,
                                   fmt::format("--error-exitcode={}", exit_with_faults),
                                   "--show-backtrace=no", "--print-limit=2"};
  // With padding, a stray access cannot land in the next operand. Whether a call's error matters is for
  // launch to say.
  if (tool == "memcheck") command.insert(command.end(), {"--padding=4096", "--report-api-errors=no"});
  return command;
}

/// The first lines that compute-sanitizer has to say, without its greeting and its summary.
std::string report_in(const std::string& output) {
  std::istringstream lines(output);
  std::string report;
  int kept = 0;
  for (std::string line; kept < 5 && std::getline(lines, line);) {
    const auto holds = [&](std::string_view word) { return line.find(word) != std::string::npos; };
    if (!line.starts_with(tool_prefix) || line.size() == tool_prefix.size() || holds("COMPUTE-SANITIZER") ||
        holds("SUMMARY"))
      continue;
    report += (kept++ > 0 ? "\n" : "") + line.substr(line.find_first_not_of("= "));
  }
  return report;
}

}  // namespace

std::optional<std::string> run_sanitized(Worker& worker, const std::string& tool,
                                         const SanitizedCalls& calls) {
  const auto report = [&] { return report_in(worker.output()); };
  try {
    calls.load(worker);
  } catch (const WorkerFailure& failure) {
    return fmt::format("{} did not start: {}", tool, report().empty() ? failure.detail : report());
  }
  if (!report().empty()) return fmt::format("{} refuses this machine: {}", tool, report());
  std::size_t started = 0;
  try {
    while (started < calls.count && report().empty()) calls.call(worker, started++);
    const int code = worker.finish(sanitizer_time_factor);
    if (code == 0 && report().empty()) return {};
    if (code != exit_with_faults && report().empty())
      return fmt::format("{} ended with exit code {}", tool, code);
    throw Rejection{Failure::sanitizer_report, fmt::format("{} found a fault", tool)};
  } catch (Rejection& rejection) {
    // compute-sanitizer's manual gives this opening, and no exit code, for its own failures.
    if (report().starts_with("Internal Sanitizer Error")) return fmt::format("{} failed: {}", tool, report());
    // These cases have run to their end without the tool, so only what it reports counts against them.
    const bool has_died =
        rejection.cause == Failure::worker_failed || rejection.cause == Failure::limit_exceeded;
    if (has_died && report().empty()) return fmt::format("under {}, {}", tool, rejection.detail);
    // The tool's report says more than a failed launch or a dead worker, which the fault has caused.
    if (!report().empty()) {
      if (rejection.cause != Failure::limit_exceeded) rejection.cause = Failure::sanitizer_report;
      rejection.detail = fmt::format("{}: {}", tool, report());
    }
    if (started > 0) calls.locate(rejection, started - 1);
    throw;
  }
}

std::optional<std::string> run_compute_sanitizer(const WorkerSetup& setup, const SanitizedCalls& calls) {
  const auto program = find_cuda_tool("compute-sanitizer");
  if (!program) return "compute-sanitizer was not found";
  std::vector<std::future<std::optional<std::string>>> runs;
  for (const std::string tool : {"memcheck", "synccheck", "racecheck", "initcheck"}) {
    runs.push_back(std::async(std::launch::async, [&, tool] {
      Worker worker(setup, sanitizer_command(*program, tool));
      return run_sanitized(worker, tool, calls);
    }));
  }
  std::optional<std::string> refusal;
  for (auto& run : runs) {
    if (auto refused = run.get()) refusal = std::move(refused);
  }
  return refusal;
}

}  // namespace perceptile::testbed
