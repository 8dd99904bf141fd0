// The loop of QiMeng-MuPa: a model translates and tests a folder of functions in rounds. What is verified
// becomes the examples in its prompts, and with a trainer also its training data.
#pragma once

#include <functional>

#include "translate/coverify/training.hpp"
#include "translate/driver.hpp"

namespace perceptile::translate {

struct CoverifyRequest {
  std::filesystem::path sources;  ///< a folder with one function in each file
  std::filesystem::path out;      ///< for the records and the exports; by default coverified/ in `sources`
  std::string trainer{};          ///< a shell command, or empty
  int rounds = 3;                 ///< in all, including those that `out` has recorded
  int jobs = 1;
  /// These are never called by two threads at once. The compiler's attempts are of round 0.
  std::function<void(int round, const Attempt&)> on_attempt;
  std::function<void(const std::string&)> on_progress;
};

struct Coverified {
  std::int64_t total = 0;
  std::int64_t seeds = 0;  ///< the functions that the compiler translated
  std::vector<std::int64_t> verified_by_round{};
  std::int64_t unanswered = 0;  ///< the functions on which the endpoint failed, which a rerun retries
  Exports exports{};
  bool trains = false;
  std::vector<TrainedModel> models{};
  std::vector<int> failed_trainings{};  ///< by their rounds
};

/// Resumes from the output folder, whose format is in docs/reference/coverify.md.
Coverified coverify(const CoverifyRequest& request, Settings settings);

}  // namespace perceptile::translate
