// How to run compute-sanitizer, and read what it says.
#pragma once

#include <filesystem>
#include <sstream>
#include <string>
#include <vector>

namespace perceptile::testbed::gates {

inline constexpr double sanitizer_patience = 6;
inline constexpr int reported_faults = 86;  ///< the exit code that the tool is asked to give
inline constexpr std::string_view tool_prefix = "========= ";

inline std::vector<std::string> sanitizer_command(const std::filesystem::path& program,
                                                  const std::string& tool) {
  std::vector<std::string> command{program.string(), "--tool=" + tool,
                                   "--error-exitcode=" + std::to_string(reported_faults),
                                   "--show-backtrace=no", "--print-limit=2"};
  // With padding, a stray access cannot land in the next operand. Whether a call's error matters is for
  // launch to say.
  if (tool == "memcheck") command.insert(command.end(), {"--padding=4096", "--report-api-errors=no"});
  return command;
}

/// The first lines that compute-sanitizer has to say, without its greeting and its summary.
inline std::string report_in(const std::string& output) {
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

}  // namespace perceptile::testbed::gates
