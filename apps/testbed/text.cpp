// Verdicts for people.
#include <fmt/format.h>

#include <cmath>

#include "common/console.hpp"
#include "common/quoting.hpp"
#include "reports.hpp"

namespace perceptile::testbed {
namespace {

using app::fixed;
using app::printable;
using app::printable_lines;

std::string padded(std::string_view text, std::size_t width) {
  return std::string(text) + std::string(text.size() < width ? width - text.size() : 1, ' ');
}

std::string budget_text(double used) { return fixed(std::ceil(100 * used), 0) + "% of the error budget"; }

/// From a ratio of times.
std::string speed_text(const std::optional<Interval>& ratio) {
  if (!ratio) return "";
  if (!ratio->excludes_one()) return "no difference";
  return ratio->value < 1 ? fixed(1 / ratio->value, 2) + "x faster" : fixed(ratio->value, 2) + "x slower";
}

std::string interval_text(const Interval& ratio) {
  return fixed(ratio.value, 3) + " [" + fixed(ratio.low, 3) + ", " + fixed(ratio.high, 3) + "]";
}

std::string timing_text(const Timing& timing) {
  const auto line = [](const std::string& name, const std::string& warm, const std::string& cold,
                       const std::string& baseline, const std::string& peer) {
    return "  " + padded(name, 38) + padded(warm, 10) + padded(cold, 10) + padded(baseline, 17) + peer + "\n";
  };
  const auto row = [&](const std::string& name, const Speed& speed, const std::string& cold = "") {
    return line(name, fixed(speed.microseconds, 2), cold, speed_text(speed.to_baseline),
                speed_text(speed.to_peer));
  };
  std::string text = "\n" + line("", "warm us", "cold us", "to " + printable(timing.baseline),
                                 timing.peer.empty() ? "(cuBLAS was not found)" : "to " + timing.peer);
  for (const TimedCase& timed : timing.cases)
    text += row(timed.name, timed.warm, fixed(timed.cold.microseconds, 2));
  text += row("geometric mean", timing.overall);
  for (const TimedStep& step : timing.steps) text += row(step.name, step.speed);
  return text + "  Its time is " + interval_text(timing.overall.to_baseline) +
         " of the baseline's; the baseline's is " + interval_text(timing.overall.control) + " of its own.\n";
}

std::string outcome_of(const Verdict& verdict) {
  if (const GateResult* failure = verdict.first_failure()) return "at the " + failure->name + " gate";
  if (verdict.kind == Verdict::Kind::unsupported) return verdict.reason.substr(0, verdict.reason.find('\n'));
  std::string text;
  std::string missing;
  for (const GateResult& gate : verdict.gates) {
    if (gate.name == "rounding" && gate.budget_used) text = budget_text(*gate.budget_used);
    if (gate.status == Status::not_run) missing += (missing.empty() ? "" : ", ") + gate.name;
  }
  const auto add = [&](const std::string& part) { text += (text.empty() ? "" : "; ") + part; };
  if (!verdict.timings.empty()) {
    const Timing& timing = verdict.timings[0];
    add("to " + timing.baseline + " " + speed_text(timing.overall.to_baseline));
    if (timing.overall.to_peer) add("to " + timing.peer + " " + speed_text(timing.overall.to_peer));
  }
  if (!missing.empty()) add("not run: " + missing);
  return text;
}

}  // namespace

std::string_view name_of(Status status) {
  return status == Status::pass ? "pass" : status == Status::fail ? "fail" : "not run";
}

std::string_view name_of(Verdict::Kind kind) {
  return kind == Verdict::Kind::pass ? "pass" : kind == Verdict::Kind::reject ? "reject" : "unsupported";
}

std::string_view name_of(Change::Kind kind) {
  return std::to_array<std::string_view>({"no difference", "faster", "slower", "lost", "not compared"})
      .at(static_cast<int>(kind));
}

std::string Run::replay(const Verdict& verdict, const GateResult& gate) const {
  std::vector<std::string> words{"perceptile-testbed",
                                 "verify",
                                 (verdict.source.starts_with('-') ? "./" : "") + verdict.source,
                                 "--seed",
                                 std::to_string(gate.seed),
                                 "--gate",
                                 gate.name};
  // A translation's own gates always run.
  if (std::ranges::count(gate_names, gate.name) == 0) words.resize(words.size() - 2);
  if (gate.failing_case && gate.fails_alone) words.insert(words.end(), {"--case", gate.failing_case->text()});
  if (&gate != verdict.first_failure() && verdict.gates[0].status == Status::fail)
    words.emplace_back("--all");
  if (!options.gpu || options.gpu->index > 0)
    words.insert(words.end(),
                 {"--device", options.gpu ? "cuda:" + std::to_string(options.gpu->index) : "cpu"});
  words.insert(words.end(), replay_flags.begin(), replay_flags.end());
  std::string command;
  for (const std::string& word : words) command += (command.empty() ? "" : " ") + app::shell_word(word);
  return command;
}

std::string operations_text() {
  std::string text;
  for (const Operation& operation : operations()) {
    std::string variants;
    for (const Variant& variant : operation.variants)
      variants.append(variants.empty() ? "" : ", ").append(variant.name);
    text += padded(operation.name, 21) + std::string(operation.summary) + "\n" +
            (variants.empty() ? "" : padded("", 21) + "with " + variants + "\n");
  }
  return text +
         "Each takes one row or a batch. `perceptile-testbed new NAME` prints a kernel to start from.\n";
}

std::string verdict_line(const Verdict& verdict) {
  return padded(name_of(verdict.kind), 13) + padded(printable(Baseline::key_of(verdict)), 36) +
         printable(outcome_of(verdict)) + "\n";
}

std::string verdict_text(const Run& run, const Verdict& verdict) {
  std::string text = printable(verdict.source);
  if (verdict.operation != nullptr) {
    text += ": '" + printable(verdict.kernel_name) + "', " + std::string(verdict.operation->name) + ", " +
            std::string(name_of(verdict.precision.storage)) + " storage, " +
            std::string(name_of(verdict.precision.arithmetic)) + " arithmetic";
  }
  text += "\n" + run.options.place() + "\n\n";
  std::size_t width = 12;
  for (const GateResult& gate : verdict.gates) width = std::max(width, gate.name.size() + 2);
  const std::string indent(width + 11, ' ');
  for (const GateResult& gate : verdict.gates) {
    text += "  " + padded(gate.name, width) +
            padded(gate.status == Status::fail ? "FAIL" : name_of(gate.status), 9) +
            printable_lines(gate.detail, indent) +
            (gate.budget_used ? "; " + budget_text(*gate.budget_used) : "") + "\n";
    if (gate.failing_case) text += indent + "case:   " + gate.failing_case->text() + "\n";
    if (gate.status == Status::fail) text += indent + "replay: " + run.replay(verdict, gate) + "\n";
  }
  for (const Timing& timing : verdict.timings) text += timing_text(timing);
  const std::string outcome = printable(outcome_of(verdict));
  return text + "\n" + std::string(name_of(verdict.kind)) + " in " + app::duration(verdict.seconds) +
         (outcome.empty() ? "" : ": ") + outcome + "\n";
}

std::string candidate_line(const search::Candidate& candidate) {
  std::string text =
      fmt::format("candidate {} ({}{}{}): {}{}", candidate.number, candidate.proposer,
                  candidate.settings.empty() ? "" : ": ", candidate.settings,
                  search::name_of(candidate.state), candidate.gate.empty() ? "" : " at " + candidate.gate);
  if (candidate.reason.empty() && candidate.to_builtin)
    text += ", " + fixed(candidate.microseconds, 2) + " us";
  return printable(candidate.reason.empty()
                       ? text
                       : text + ": " + candidate.reason.substr(0, candidate.reason.find('\n')));
}

std::string search_text(const Run& run, const search::Result& result) {
  using State = search::Candidate::State;
  if (!result.winner)
    return "The kernel to start from is rejected at the " + result.candidates[0].gate + " gate:\n  " +
           printable_lines(result.candidates[0].reason, "  ") + "\n";
  std::string text =
      fmt::format("{} candidates in {}, {}: {} verified, {} rejected, {} with no new kernel, {} queued\n",
                  result.candidates.size(), app::duration(result.seconds), run.options.place(),
                  result.count(State::verified), result.count(State::rejected),
                  result.count(State::no_kernel), result.count(State::queued));
  for (const auto& [topic, score] : result.judges())
    text +=
        "The " + printable(topic) + " judge was right on " + app::share_of(score.first, score.second) + "\n";
  if (const auto& gain = result.gain) {
    text += "\nThe winner is " + candidate_line(*result.winner) + "\n" + timing_text(gain->tuned);
    if (!gain->untuned.cases.empty())
      text += "\nOn shapes that it was not tuned for:" + timing_text(gain->untuned);
  } else {
    text += run.options.gpu ? "No candidate was shown to be faster, so the start stands.\n"
                            : "Nothing was timed, so the start stands.\n";
  }
  if (result.beside_builtin) text += timing_text(*result.beside_builtin);
  return text + "Wrote " + printable(result.file.string()) + "\n";
}

std::string suite_text(const Run& run) {
  std::string text;
  for (const Verdict& verdict : run.verdicts) {
    text += verdict_line(verdict);
    if (const GateResult* failure = verdict.first_failure())
      text += "    " + printable_lines(failure->detail, "    ") +
              "\n    replay: " + run.replay(verdict, *failure) + "\n";
  }
  if (!run.changes.empty()) text += "\nBeside the baseline:\n";
  for (const Change& change : run.changes) {
    text += padded(name_of(change.kind), 15) + padded(printable(change.kernel), 34) +
            (change.ratio ? interval_text(*change.ratio) + " " : "") + printable(change.detail) + "\n";
  }
  const auto count = [&](Verdict::Kind kind) {
    return std::to_string(std::ranges::count(run.verdicts, kind, &Verdict::kind));
  };
  return text + "\n" + count(Verdict::Kind::pass) + " passed, " + count(Verdict::Kind::reject) +
         " rejected, " + count(Verdict::Kind::unsupported) + " unsupported, " + run.options.place() + "\n";
}

}  // namespace perceptile::testbed
