// What a command has found, in the forms that other programs read. docs/reference/testbed.md describes them.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "testbed/baseline.hpp"
#include "testbed/search/search.hpp"

namespace perceptile::testbed {

struct Report {
  Options options;
  std::vector<std::string> replay_flags{};  ///< those of the command's flags that a replay needs too
  std::vector<Verdict> verdicts{};
  std::vector<Change> changes{};

  /// A shell command that repeats a gate's failure.
  [[nodiscard]] std::string replay(const Verdict& verdict, const GateResult& gate) const;
  [[nodiscard]] std::string ran_on() const { return options.gpu ? "gpu" : "host"; }
  [[nodiscard]] std::int64_t count(Verdict::Kind kind) const {
    return std::ranges::count(verdicts, kind, &Verdict::kind);
  }
  /// `reject` after any rejection or regression, or else `pass` only if every kernel has passed.
  [[nodiscard]] Verdict::Kind outcome() const;
};

std::string_view name_of(Status status);
std::string_view name_of(Verdict::Kind kind);
std::string_view name_of(Change::Kind kind);

nlohmann::ordered_json operations_json();
nlohmann::ordered_json verdict_json(const Report& report, const Verdict& verdict);
nlohmann::ordered_json suite_json(const Report& report);
nlohmann::ordered_json search_json(const Report& report, const search::Result& result);

/// For a CI server: a suite for each kernel, and a test for each gate.
std::string junit_xml(const Report& report);
/// A table of which gates and weak checks reject each kernel.
std::string matrix_markdown(const Report& report);

}  // namespace perceptile::testbed
