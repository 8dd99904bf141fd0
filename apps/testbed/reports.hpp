// The forms that verdicts take. docs/reference/testbed.md describes them.
#pragma once

#include "testbed/baseline.hpp"
#include "testbed/search/search.hpp"

namespace perceptile::testbed {

/// What one command has found.
struct Run {
  Options options;
  std::vector<std::string> replay_flags;  ///< those of the command's that a replay needs
  std::vector<Verdict> verdicts{};
  std::vector<Change> changes{};

  /// A shell command that repeats a gate's failure.
  [[nodiscard]] std::string replay(const Verdict& verdict, const GateResult& gate) const;
  [[nodiscard]] std::string ran_on() const { return options.gpu ? "gpu" : "host"; }
};

std::string_view name_of(Status status);
std::string_view name_of(Verdict::Kind kind);
std::string_view name_of(Change::Kind kind);

std::string operations_text();
std::string verdict_text(const Run& run, const Verdict& verdict);
std::string verdict_line(const Verdict& verdict);
std::string suite_text(const Run& run);
std::string candidate_line(const search::Candidate& candidate);
std::string search_text(const Run& run, const search::Result& result);
/// In Markdown: which gates and weak checks reject each kernel.
std::string matrix_text(const Run& run);

std::string operations_json();
std::string verdict_json(const Run& run, const Verdict& verdict);
std::string suite_json(const Run& run);
std::string search_json(const Run& run, const search::Result& result);
std::string object_json(const std::string& key, std::string_view text);

std::string junit_xml(const Run& run);

void save_baseline(const std::filesystem::path& file, const Baseline& baseline);
Baseline load_baseline(const std::filesystem::path& file);

/// The .cu files in a folder, by name; with no folder, the built-in kernels.
std::vector<std::string> suite_sources(const std::string& folder);
/// Verifies `jobs` kernels at a time, and says each verdict as it comes.
std::vector<Verdict> verify_all(const std::vector<std::string>& sources, const Options& options, int jobs);

}  // namespace perceptile::testbed
