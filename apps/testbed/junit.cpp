// Verdicts for a CI server: a suite for each kernel, and a test for each gate.
#include "common/console.hpp"
#include "reports.hpp"

namespace perceptile::testbed {
namespace {

/// XML has no way at all to write most control characters, a surrogate, U+FFFE or U+FFFF.
std::string escaped(std::string_view text) {
  const std::string lines = app::printable_lines(text);
  std::string safe;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const std::string_view rest = std::string_view(lines).substr(i);
    if (rest.starts_with("\xEF\xBF\xBE") || rest.starts_with("\xEF\xBF\xBF")) {
      safe += '?';
      i += 2;
    } else if (std::string_view("&<>\"\n").find(lines[i]) != std::string_view::npos) {
      safe += "&#" + std::to_string(int{lines[i]}) + ";";
    } else {
      safe += lines[i];
    }
  }
  return safe;
}

std::string suite_xml(const std::string& name, const std::vector<GateResult>& tests,
                      const std::vector<std::string>& replays) {
  const auto count = [&](Status status) {
    return std::to_string(std::ranges::count(tests, status, &GateResult::status));
  };
  std::string xml = "  <testsuite name=\"" + escaped(name) + "\" tests=\"" + std::to_string(tests.size()) +
                    "\" failures=\"" + count(Status::fail) + "\" skipped=\"" + count(Status::not_run) +
                    "\">\n";
  for (std::size_t i = 0; i < tests.size(); ++i) {
    const GateResult& test = tests[i];
    const std::string message = " message=\"" + escaped(test.detail.substr(0, test.detail.find('\n'))) + "\"";
    xml += "    <testcase classname=\"" + escaped(name) + "\" name=\"" + escaped(test.name) + "\" time=\"" +
           app::fixed(test.seconds, 3) + "\">";
    if (test.status == Status::not_run) xml += "<skipped" + message + "/>";
    if (test.status == Status::fail)
      xml += "<failure" + message + ">" +
             escaped(test.detail + (i < replays.size() ? "\n" + replays[i] : "")) + "</failure>";
    xml += "</testcase>\n";
  }
  return xml + "  </testsuite>\n";
}

}  // namespace

std::string junit_xml(const Run& run) {
  std::string xml =
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"perceptile-testbed on the " +
      run.ran_on() + "\">\n";
  for (const Verdict& verdict : run.verdicts) {
    std::vector<std::string> replays;
    replays.reserve(verdict.gates.size());
    for (const GateResult& gate : verdict.gates) replays.push_back(run.replay(verdict, gate));
    xml += suite_xml(verdict.source, verdict.gates, replays);
  }
  std::vector<GateResult> comparisons;
  for (const Change& change : run.changes) {
    const Status status = change.is_regression()                      ? Status::fail
                          : change.kind == Change::Kind::not_compared ? Status::not_run
                                                                      : Status::pass;
    comparisons.push_back({change.kernel, status, std::string(name_of(change.kind)) + " " + change.detail});
  }
  return xml + (comparisons.empty() ? "" : suite_xml("baseline", comparisons, {})) + "</testsuites>\n";
}

}  // namespace perceptile::testbed
