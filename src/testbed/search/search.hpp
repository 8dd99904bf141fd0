// The evolutionary loop of `perceptile-testbed optimize`, and the confirmation of its winner. See
// docs/reference/optimize.md.
#pragma once

#include "testbed/search/evaluator.hpp"
#include "testbed/search/proposers.hpp"

namespace perceptile::testbed::search {

struct Plan {
  const Operation* operation = nullptr;  ///< none for a launcher or a PyTorch task
  std::string task;                      ///< for those, the arguments that check it
  std::optional<TorchTask> torch_task;
  Options options;    ///< its `timed` are the shapes to tune for
  std::string start;  ///< empty for a PyTorch task that is still to be translated
  std::filesystem::path folder;
  std::vector<Proposer> proposers;
  std::optional<Endpoint> judges;  ///< a model whose predictions order the queue
  /// Both limits count what earlier runs in the folder have used.
  double seconds = 300;
  int candidates = INT32_MAX;
  int jobs = 1;
  Verify verify = [](const std::string& source, const Options& settings) {
    return testbed::verify(source, settings);
  };
  /// Told of each verdict, and of each proposer that is given up. One call at a time.
  std::function<void(const Candidate&)> on_verdict = [](const Candidate&) {};
  std::function<void(const std::string&)> on_progress = [](const std::string&) {};
};

/// The flags of `optimize`, as they are typed.
struct Settings {
  std::string operation, from, out, command;
  std::string budget = "5m";
  std::vector<std::string> shapes;
  int candidates = INT32_MAX;
  double command_seconds = 120;
  bool skips_parameters = false, has_judges = false;
  Endpoint endpoint;
  std::optional<launcher::Task> task;          ///< in place of the operation
  std::string python = "python3", arithmetic;  ///< for a PyTorch task
  bool is_backward = false;

  [[nodiscard]] bool names_torch_task() const;
};

/// Completes the plan of a search whose candidates perceptile.testing judges.
void aim_at_torch_task(Plan& plan, const Settings& settings);

/// Throws an Error that names the flag at fault.
Plan make_plan(const Settings& settings, const Options& options, int jobs);

struct Result {
  std::vector<Candidate> candidates;
  /// The start, unless another is shown to be faster. Nothing if the start is rejected, or if there is none
  /// and no candidate is verified.
  std::optional<Candidate> winner{};
  std::filesystem::path file{};            ///< a copy of the winner
  std::optional<Confirmation> gain{};      ///< of a winner other than the start
  std::optional<Timing> beside_builtin{};  ///< or beside PyTorch
  double seconds = 0;

  [[nodiscard]] bool had_start() const { return candidates[0].state != Candidate::State::no_kernel; }
  [[nodiscard]] std::int64_t count(Candidate::State state) const {
    return std::ranges::count(candidates, state, &Candidate::state);
  }
  struct Score {
    int right = 0;
    int checked = 0;  ///< the predictions that the gates got far enough to settle
  };
  /// By topic, how well the model of --judges predicted the gates.
  [[nodiscard]] std::map<std::string, Score> judge_scores() const;
};

Result run(const Plan& plan);

}  // namespace perceptile::testbed::search
