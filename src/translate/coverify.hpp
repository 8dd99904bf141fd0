// Co-verification: a model translates and tests a folder of functions in rounds, and the verified results of
// earlier rounds become the examples in its prompts.
#pragma once

#include <functional>

#include "translate/driver.hpp"

namespace perceptile::translate {

struct CoverifyRequest {
  std::filesystem::path sources;  ///< a folder with one function in each file
  std::filesystem::path out;      ///< for the records and the exports; by default coverified/ in `sources`
  int rounds = 3;                 ///< in all, including those that `out` has recorded
  int jobs = 1;
};

struct Coverified {
  std::filesystem::path folder;  ///< where the records and the exports are
  std::int64_t total = 0;
  std::vector<std::int64_t> verified_by_round{};
  std::int64_t unanswered = 0;        ///< the functions on which the endpoint failed, which a rerun retries
  std::int64_t pairs = 0, tests = 0;  ///< the lines of translator.jsonl and of tester.jsonl
};

/// Resumes from the records in the output folder, whose format is in docs/reference/translate.md. Only the
/// model translates. `on_attempt` is never called by two threads at once.
Coverified coverify(const CoverifyRequest& request, Settings settings,
                    const std::function<void(int round, const Attempt&)>& on_attempt);

}  // namespace perceptile::translate
