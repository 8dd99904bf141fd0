// The table of fault against gate.
#include "common/console.hpp"
#include "reports.hpp"
#include "util/files.hpp"

namespace perceptile::testbed {
namespace {

std::string markdown(std::string_view text) {
  std::string safe;
  for (const char c : app::printable(text))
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

std::string matrix_text(const Run& run) {
  std::string text = "| Fault | Kernel |";
  std::string rule = "|---|---|";
  std::vector<int> caught(gate_names.size() + 2);
  std::vector<std::string> rows;
  for (const Verdict& verdict : run.verdicts) {
    std::string& row =
        rows.emplace_back("| " + markdown(fault_of(verdict)) + " | " +
                          markdown(std::filesystem::path(verdict.source).stem().string()) + " |");
    std::vector<GateResult> results = verdict.gates;
    results.insert(results.end(), verdict.weak_checks.begin(), verdict.weak_checks.end());
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Status status = results[i].status;
      row += status == Status::fail ? " x |" : status == Status::pass ? " |" : " - |";
      caught.at(i) += status == Status::fail ? 1 : 0;
      if (rows.size() > 1) continue;
      text += (i < gate_names.size() ? " " : " weak: ") + results[i].name + " |";
      rule += ":-:|";
    }
  }
  std::ranges::sort(rows);
  text += "\n" + rule + "\n";
  for (const std::string& row : rows) text += row + "\n";
  const auto rejected = std::ranges::count(run.verdicts, Verdict::Kind::reject, &Verdict::kind);
  text += "| **Rejected** | **" + std::to_string(rejected) + " of " + std::to_string(rows.size()) + "** |";
  for (const int count : caught) text += " " + std::to_string(count) + " |";
  return text + "\n";
}

}  // namespace perceptile::testbed
