// Co-verify: rounds in which a model translates and tests, and what is verified becomes its examples.
#pragma once

#include "score.hpp"

namespace perceptile::translate {

struct Coverified {
  std::int64_t total = 0;
  std::vector<std::int64_t> verified_by_round;
  std::int64_t unanswered = 0;        ///< functions that the same command would try again
  std::int64_t pairs = 0, tests = 0;  ///< lines that were exported
};

/// Goes on from what `folder` holds. docs/reference/translate.md gives its format.
Coverified coverify(const std::vector<Problem>& problems, const std::filesystem::path& folder,
                    const Settings& settings, int rounds, int jobs);

}  // namespace perceptile::translate
