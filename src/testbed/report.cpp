#include "testbed/report.hpp"

#include <fmt/ranges.h>

#include <fstream>

#include "util/display.hpp"

namespace perceptile::testbed {
namespace {

/// XML has no way at all to write most control characters, a surrogate, U+FFFE or U+FFFF.
std::string xml_line(std::string_view text) {
  const std::string line = printable(text);
  std::string safe;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const std::string_view rest = std::string_view(line).substr(i);
    if (rest.starts_with("\xEF\xBF\xBE") || rest.starts_with("\xEF\xBF\xBF")) {
      safe += '?';
      i += 2;
    } else if (std::string_view("&<>\"").find(line[i]) != std::string_view::npos) {
      safe += fmt::format("&#{};", int{line[i]});
    } else {
      safe += line[i];
    }
  }
  return safe;
}

std::string xml_escaped(std::string_view text) {
  while (text.ends_with('\n')) text.remove_suffix(1);
  std::string lines;
  for (std::size_t end = 0; (end = text.find('\n')) != std::string_view::npos; text.remove_prefix(end + 1))
    lines += xml_line(text.substr(0, end)) + "&#10;";
  return lines + xml_line(text);
}

/// With an `error`, it has one test more, so that a kernel that was not judged does not look like a pass.
std::string suite_xml(const std::string& name, const std::vector<GateResult>& tests,
                      const std::vector<std::string>& replays = {}, const std::string& error = "") {
  const auto count = [&](Status status) { return std::ranges::count(tests, status, &GateResult::status); };
  const std::size_t errors = error.empty() ? 0 : 1;
  std::string xml = fmt::format(
      "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\">\n",
      xml_escaped(name), tests.size() + errors, count(Status::fail), errors, count(Status::not_run));
  if (errors > 0) {
    xml += fmt::format(
        "    <testcase classname=\"{}\" name=\"verdict\"><error type=\"unsupported\" "
        "message=\"{}\"/></testcase>\n",
        xml_escaped(name), xml_escaped(error));
  }
  for (std::size_t i = 0; i < tests.size(); ++i) {
    const GateResult& test = tests[i];
    const std::string message = xml_escaped(test.detail.substr(0, test.detail.find('\n')));
    xml += fmt::format(R"(    <testcase classname="{}" name="{}" time="{:.3f}">)", xml_escaped(name),
                       xml_escaped(test.name), test.seconds);
    if (test.status == Status::not_run) xml += fmt::format(R"(<skipped message="{}"/>)", message);
    if (test.status == Status::fail) {
      xml += fmt::format(R"(<failure message="{}">{}</failure>)", message,
                         xml_escaped(i < replays.size() ? test.detail + "\n" + replays[i] : test.detail));
    }
    xml += "</testcase>\n";
  }
  return xml + "  </testsuite>\n";
}

std::string markdown_escaped(std::string_view text) {
  std::string safe;
  for (const char c : printable(text))
    safe += std::string(std::string_view("\\|*_`[]<>&~").find(c) != std::string_view::npos ? "\\" : "") + c;
  return safe;
}

/// What a first line of "// Fault: ..." says.
std::string fault_of(const Verdict& verdict) {
  constexpr std::string_view opening = "// Fault: ";
  std::string line;
  std::ifstream file(verdict.source);
  return std::getline(file, line) && line.starts_with(opening) ? line.substr(opening.size()) : "";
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

std::string Report::replay(const Verdict& verdict, const GateResult& gate) const {
  if (!verdict.replay.empty()) return verdict.replay;
  std::vector<std::string> words = verdict.command;
  if (words.empty()) words = {"verify", (verdict.source.starts_with('-') ? "./" : "") + verdict.source};
  const std::vector compiler_flags(std::ranges::find(words, "--"), words.end());
  words.resize(words.size() - compiler_flags.size());
  words.insert(words.begin(), "perceptile-testbed");
  words.insert(words.end(), {"--seed", fmt::to_string(gate.seed), "--gate", gate.name});
  // The gates that only a translation has always run, and --gate does not take their names.
  if (std::ranges::count(gate_names, gate.name) == 0) words.resize(words.size() - 2);
  if (gate.seeds > 1) words.insert(words.end(), {"--seeds", fmt::to_string(gate.seeds)});
  if (!gate.failing_case.empty() && gate.fails_alone)
    words.insert(words.end(), {"--case", gate.failing_case});
  // --gate skips neither the build nor a bundle's cases, so a failure there may come before this one.
  const bool follows_failed_build =
      &gate != verdict.first_failure() && verdict.gates[0].status == Status::fail;
  if (follows_failed_build ||
      (options.continues_after_failure && std::filesystem::is_directory(verdict.source)))
    words.emplace_back("--all");
  if (!options.gpu || options.gpu->index > 0)
    words.insert(words.end(), {"--device", options.gpu ? fmt::format("cuda:{}", options.gpu->index) : "cpu"});
  words.insert(words.end(), replay_flags.begin(), replay_flags.end());
  words.insert(words.end(), compiler_flags.begin(), compiler_flags.end());
  for (std::string& word : words) word = shell_word(word);
  return fmt::format("{}", fmt::join(words, " "));
}

Verdict::Kind Report::outcome() const {
  using enum Verdict::Kind;
  if (count(reject) > 0 || std::ranges::any_of(changes, &Change::is_regression)) return reject;
  return count(unsupported) > 0 ? unsupported : pass;
}

std::string junit_xml(const Report& report) {
  std::string xml = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"perceptile-testbed on the {}\">\n",
      report.ran_on());
  for (const Verdict& verdict : report.verdicts) {
    std::vector<std::string> replays;
    replays.reserve(verdict.gates.size());
    for (const GateResult& gate : verdict.gates) replays.push_back(report.replay(verdict, gate));
    xml += suite_xml(verdict.source, verdict.gates, replays,
                     verdict.kind == Verdict::Kind::unsupported ? verdict.reason : "");
  }
  std::vector<GateResult> comparisons;
  for (const Change& change : report.changes) {
    const Status status = change.is_regression()                      ? Status::fail
                          : change.kind == Change::Kind::not_compared ? Status::not_run
                                                                      : Status::pass;
    comparisons.push_back({change.kernel, status, fmt::format("{} {}", name_of(change.kind), change.detail)});
  }
  return xml + (comparisons.empty() ? "" : suite_xml("baseline", comparisons)) + "</testsuites>\n";
}

std::string matrix_markdown(const Report& report) {
  std::string text = "| Fault | Kernel |";
  std::string rule = "|---|---|";
  std::vector<int> caught(gate_names.size() + 2);
  std::vector<std::string> rows;
  for (const Verdict& verdict : report.verdicts) {
    std::string& row = rows.emplace_back(
        fmt::format("| {} | {} |", markdown_escaped(fault_of(verdict)),
                    markdown_escaped(std::filesystem::path(verdict.source).stem().string())));
    std::vector<GateResult> results;
    for (const std::string_view name : gate_names) {
      const auto gate = std::ranges::find(verdict.gates, name, &GateResult::name);
      results.push_back(gate != verdict.gates.end() ? *gate : GateResult{std::string(name)});
    }
    results.insert(results.end(), verdict.weak_checks.begin(), verdict.weak_checks.end());
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Status status = results[i].status;
      row += status == Status::fail ? " x |" : status == Status::pass ? " |" : " - |";
      caught.at(i) += status == Status::fail ? 1 : 0;
      if (rows.size() > 1) continue;
      text += fmt::format(" {}{} |", i < gate_names.size() ? "" : "weak: ", results[i].name);
      rule += ":-:|";
    }
  }
  std::ranges::sort(rows);
  return fmt::format("{}\n{}\n{}\n| **Rejected** | **{} of {}** | {} |\n", text, rule, fmt::join(rows, "\n"),
                     report.count(Verdict::Kind::reject), rows.size(), fmt::join(caught, " | "));
}

}  // namespace perceptile::testbed
