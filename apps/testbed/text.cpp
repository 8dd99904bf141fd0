#include "text.hpp"

#include <fmt/ranges.h>

#include <cmath>

#include "common/console.hpp"
#include "util/display.hpp"

namespace perceptile::testbed {
namespace {

using app::printable_lines;

std::string first_line(const std::string& text) { return text.substr(0, text.find('\n')); }

std::string budget_text(double used) {
  return fmt::format("{:.0f}% of the error budget", std::ceil(100 * used));
}

/// From a ratio of times.
std::string speed_text(const std::optional<Interval>& ratio) {
  if (!ratio) return "";
  if (!ratio->excludes_one()) return "no difference";
  return ratio->value < 1 ? fmt::format("{:.2f}x faster", 1 / ratio->value)
                          : fmt::format("{:.2f}x slower", ratio->value);
}

std::string interval_text(const Interval& ratio) {
  return fmt::format("{:.3f} [{:.3f}, {:.3f}]", ratio.value, ratio.low, ratio.high);
}

std::string timing_text(const Timing& timing, bool wants_peer = true) {
  const bool has_peer = !timing.peer.empty() && timing.peer != timing.baseline;
  const auto line = [](const std::string& name, const std::string& warm, const std::string& cold,
                       const std::string& baseline, const std::string& peer) {
    return fmt::format("  {:<37} {:<9} {:<9} {:<16} {}\n", name, warm, cold, baseline, peer);
  };
  const auto row = [&](const std::string& name, const Speed& speed, const std::string& cold = "") {
    return line(name, fmt::format("{:.2f}", speed.microseconds), cold, speed_text(speed.to_baseline),
                has_peer ? speed_text(speed.to_peer) : "");
  };
  std::string text = "\n" + line("", "warm us", "cold us", "to " + printable(timing.baseline),
                                 has_peer                            ? "to " + timing.peer
                                 : wants_peer && timing.peer.empty() ? "(cuBLAS was not found)"
                                                                     : "");
  for (const TimedCase& timed : timing.cases)
    text += row(timed.name, timed.warm, fmt::format("{:.2f}", timed.cold.microseconds));
  text += row("geometric mean", timing.overall);
  for (const TimedStep& step : timing.steps) text += row(step.name, step.speed);
  return text + fmt::format("  Its time is {} of the baseline's; the baseline's is {} of its own.\n",
                            interval_text(timing.overall.to_baseline), interval_text(timing.overall.control));
}

/// The JSON has all of each list.
std::string some_of(std::vector<std::string> items, std::size_t most, std::string_view separator) {
  const std::size_t rest = items.size() - std::min(items.size(), most);
  items.resize(items.size() - rest);
  return fmt::format("{}{}", fmt::join(items, separator), rest > 0 ? fmt::format(" and {} more", rest) : "");
}

std::string coverage_text(const Coverage& coverage) {
  std::string text = "\n";
  if (!coverage.tried.empty())
    text += fmt::format("  tried       {} {}: {}\n", coverage.tried.size(),
                        coverage.tried.size() == 1 ? "size" : "sizes", printable(coverage.span));
  if (!coverage.declined.empty())
    text += fmt::format("  declined    {}\n", printable(some_of(coverage.declined, 3, "; ")));
  if (coverage.unreached && !coverage.unreached->empty())
    text += fmt::format("  unreached   {}\n", printable(some_of(*coverage.unreached, 8, ", ")));
  return text;
}

std::string outcome_text(const Verdict& verdict) {
  if (const GateResult* failure = verdict.first_failure())
    return fmt::format("at the {} gate", failure->name);
  if (verdict.kind == Verdict::Kind::unsupported) return printable(first_line(verdict.reason));
  std::vector<std::string> parts;
  if (const auto& used = verdict.gate("rounding").budget_used) parts.push_back(budget_text(*used));
  if (!verdict.timings.empty()) {
    const Timing& timing = verdict.timings[0];
    parts.push_back(fmt::format("to {} {}", timing.baseline, speed_text(timing.overall.to_baseline)));
    if (timing.overall.to_peer && timing.peer != timing.baseline)
      parts.push_back(fmt::format("to {} {}", timing.peer, speed_text(timing.overall.to_peer)));
  }
  std::vector<std::string> skipped;
  for (const GateResult& gate : verdict.gates) {
    if (gate.status == Status::not_run) skipped.push_back(gate.name);
  }
  if (!skipped.empty()) parts.push_back(fmt::format("not run: {}", fmt::join(skipped, ", ")));
  return printable(fmt::format("{}", fmt::join(parts, "; ")));
}

}  // namespace

std::string operations_text() {
  std::string text;
  for (const Operation& operation : operations()) {
    std::string variants;
    for (const Variant& variant : operation.variants)
      variants.append(variants.empty() ? "" : ", ").append(variant.name);
    text += fmt::format("{:<20} {}\n", operation.name, operation.summary);
    if (!variants.empty()) text += fmt::format("{:<20} with {}\n", "", variants);
  }
  return text +
         "Each takes one row or a batch. `perceptile-testbed new NAME` prints a kernel to start from.\n";
}

std::string verdict_text(const Report& report, const Verdict& verdict) {
  std::string text = printable(verdict.source);
  if (verdict.has_loaded()) {
    text += fmt::format(": '{}', {}, {} storage, {} arithmetic", printable(verdict.kernel_name),
                        printable(verdict.computes()), name_of(verdict.precision.storage),
                        name_of(verdict.precision.arithmetic));
  }
  text += fmt::format("\n{}\n\n", report.options.place());
  std::size_t width = 12;
  for (const GateResult& gate : verdict.gates) width = std::max(width, gate.name.size() + 2);
  const std::string indent(width + 11, ' ');
  for (const GateResult& gate : verdict.gates) {
    text += fmt::format(
        "  {:<{}}{:<9}{}{}\n", gate.name, width, gate.status == Status::fail ? "FAIL" : name_of(gate.status),
        printable_lines(gate.detail, indent), gate.budget_used ? "; " + budget_text(*gate.budget_used) : "");
    if (!gate.failing_case.empty())
      text += fmt::format("{}case:   {}\n", indent, printable(gate.failing_case));
    if (gate.status == Status::fail)
      text += fmt::format("{}replay: {}\n", indent, report.replay(verdict, gate));
  }
  if (verdict.coverage && verdict.kind != Verdict::Kind::reject) text += coverage_text(*verdict.coverage);
  for (const Timing& timing : verdict.timings) text += timing_text(timing, verdict.operation != nullptr);
  if (verdict.kind == Verdict::Kind::pass && !verdict.note.empty())
    text += "\n" + printable(verdict.note) + "\n";
  const std::string outcome = outcome_text(verdict);
  return text + fmt::format("\n{} in {}{}{}\n", name_of(verdict.kind), duration(verdict.seconds),
                            outcome.empty() ? "" : ": ", outcome);
}

std::string suite_text(const Report& report) {
  using enum Verdict::Kind;
  std::string text;
  for (const Verdict& verdict : report.verdicts) {
    text += fmt::format("{:<12} {:<35} {}\n", name_of(verdict.kind), printable(Baseline::key_of(verdict)),
                        outcome_text(verdict));
    if (const GateResult* failure = verdict.first_failure())
      text += fmt::format("    {}\n    replay: {}\n", printable_lines(failure->detail, "    "),
                          report.replay(verdict, *failure));
  }
  if (!report.changes.empty()) text += "\nBeside the baseline:\n";
  for (const Change& change : report.changes) {
    text += fmt::format("{:<14} {:<33} {}{}\n", name_of(change.kind), printable(change.kernel),
                        change.ratio ? interval_text(*change.ratio) + " " : "", printable(change.detail));
  }
  return text + fmt::format("\n{} passed, {} rejected, {} unsupported, {}\n", report.count(pass),
                            report.count(reject), report.count(unsupported), report.options.place());
}

std::string candidate_line(const search::Candidate& candidate) {
  std::string text =
      fmt::format("candidate {} ({}{}{}): {}{}", candidate.number, candidate.proposer,
                  candidate.settings.empty() ? "" : ": ", candidate.settings,
                  search::name_of(candidate.state), candidate.gate.empty() ? "" : " at " + candidate.gate);
  if (!candidate.reason.empty()) {
    text += ": " + first_line(candidate.reason);
  } else if (candidate.to_builtin) {
    text += fmt::format(", {:.2f} us", candidate.microseconds);
  }
  return printable(text);
}

std::string search_text(const Report& report, const search::Result& result) {
  using State = search::Candidate::State;
  if (!result.winner && result.had_start()) {
    return fmt::format("The kernel to start from is rejected at the {} gate:\n  {}\n",
                       result.candidates[0].gate, printable_lines(result.candidates[0].reason, "  "));
  }
  std::string text =
      fmt::format("{} candidates in {}, {}: {} verified, {} rejected, {} with no new kernel, {} queued\n",
                  result.candidates.size(), duration(result.seconds), report.options.place(),
                  result.count(State::verified), result.count(State::rejected),
                  result.count(State::no_kernel), result.count(State::queued));
  for (const auto& [topic, score] : result.judge_scores())
    text += fmt::format("The {} judge was right on {}\n", printable(topic),
                        app::share_of(score.right, score.checked));
  if (!result.winner) return text + "No candidate was verified.\n";
  if (!result.had_start()) {
    text += fmt::format("\nThe winner is {}\n", candidate_line(*result.winner));
  } else if (const auto& gain = result.gain) {
    text += fmt::format("\nThe winner is {}\n{}", candidate_line(*result.winner), timing_text(gain->tuned));
    if (!gain->untuned.cases.empty())
      text += "\nOn shapes that it was not tuned for:" + timing_text(gain->untuned);
  } else {
    text += report.options.gpu ? "No candidate was shown to be faster, so the start stands.\n"
                               : "Nothing was timed, so the start stands.\n";
  }
  if (result.beside_builtin) text += timing_text(*result.beside_builtin);
  return text + fmt::format("Wrote {}\n", printable(result.file.string()));
}

}  // namespace perceptile::testbed
