// The evolutionary loop of `perceptile-testbed optimize`, and its final. See docs/reference/optimize.md.
#pragma once

#include "testbed/search/proposers.hpp"
#include "testbed/search/referee.hpp"

namespace perceptile::testbed::search {

struct Plan {
  const Operation* operation = nullptr;
  Options options;  ///< its `timed` are the shapes to tune for
  std::string start;
  std::filesystem::path folder;
  std::vector<Proposer> proposers;
  std::optional<Endpoint> judges;
  /// Both count what earlier runs in the folder have used.
  double seconds = 300;
  int candidates = INT32_MAX;
  int jobs = 1;
  Verify verify = [](const std::string& source, const Options& own) { return testbed::verify(source, own); };
  /// Told of each verdict, and of each proposer that is given up. One call at a time.
  std::function<void(const Candidate&)> on_verdict = [](const Candidate&) {};
  std::function<void(const std::string&)> on_news = [](const std::string&) {};
};

struct Result {
  std::vector<Candidate> candidates;
  /// The start, unless another is shown to be faster. Nothing if the start is rejected.
  std::optional<Candidate> winner{};
  std::filesystem::path file{};   ///< a copy of the winner
  std::optional<Retrial> gain{};  ///< of a winner other than the start
  std::optional<Timing> beside_builtin{};
  double seconds = 0;

  [[nodiscard]] std::int64_t count(Candidate::State state) const {
    return std::ranges::count(candidates, state, &Candidate::state);
  }
  /// By topic, how many of the judges' opinions were right, and how many the gates could check.
  [[nodiscard]] std::map<std::string, std::pair<int, int>> judges() const;
};

Result run(const Plan& plan);

}  // namespace perceptile::testbed::search
