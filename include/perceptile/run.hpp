// The library perceptile::run: training that keeps its checkpoints in a folder, alone or as the members of a
// committee. The folders are those of the program, which can report on them; docs/reference/formats.md
// describes their files.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "perceptile/dataset.hpp"
#include "perceptile/device.hpp"
#include "perceptile/model.hpp"
#include "perceptile/recipe.hpp"
#include "perceptile/trainer.hpp"

namespace perceptile {

/// Errors name these by the program's flags.
struct RunOptions {
  /// It is made if need be. If empty: a new runs/NAME-N, after the recipe.
  std::filesystem::path folder{};
  /// Continues the run in the folder, if it holds one. Otherwise such a folder is an error.
  bool resume = false;
  /// Scores the test split after each epoch, for metrics.csv. Those figures choose nothing.
  bool log_test = false;
  /// A fingerprint of each of the device's kernels, which a resumed run must repeat. By default, their names.
  std::vector<std::string> kernel_digests{};
  /// The words after `perceptile train` that repeat the run, for run.json.
  std::optional<std::vector<std::string>> arguments{};
  /// Called with a line for the user when something is mended.
  std::function<void(const std::string&)> note{};
};

/// A Trainer that survives being killed. A resumed run ends with the same bits as an unbroken one.
class Run {
 public:
  /// Locks the folder, and resumes from it or writes the first checkpoint. Throws an Error if the folder is
  /// in use, or holds a run of another recipe, start or data. `data` must outlive the run.
  Run(Trainer trainer, const Dataset& data, RunOptions options);
  Run(Run&&) noexcept;
  Run& operator=(Run&&) noexcept;
  ~Run();

  /// As `Trainer::fit`, with checkpoints written in the background. When it returns, all that has been
  /// trained is on the disk. `after_slice` is called wherever the run could stop: after about 512 samples on
  /// a CPU, and after each epoch on a GPU.
  Model fit(const std::function<void(const EpochStats&)>& after_epoch = {},
            const std::function<void()>& after_slice = {});
  /// As `Trainer::request_stop`.
  void request_stop() noexcept;
  /// The best weights on the test split, if the data has one.
  [[nodiscard]] std::optional<Evaluation> test();
  /// The same on the samples that each epoch is scored on.
  [[nodiscard]] Evaluation validate();

  [[nodiscard]] const std::filesystem::path& folder() const;
  [[nodiscard]] std::filesystem::path best_model_file() const;
  /// The trainer's, with the changes that a starting model or a table makes.
  [[nodiscard]] const Recipe& recipe() const;
  [[nodiscard]] const Network& network() const;
  /// The one that the next epoch starts with; never `automatic`.
  [[nodiscard]] Engine engine() const;
  /// The samples that are trained on, and those that are held out.
  [[nodiscard]] std::int64_t train_count() const;
  [[nodiscard]] std::int64_t holdout_count() const;
  /// Those of the holdout or of the validation split. With 0, each epoch is scored on trained-on samples.
  [[nodiscard]] std::int64_t validation_count() const;

  /// The finished epochs, those before a resume too.
  [[nodiscard]] const std::vector<EpochStats>& history() const;
  /// Their number, plus the share that is done of the next.
  [[nodiscard]] double epochs_done() const;
  [[nodiscard]] bool finished() const;

  /// The history in a folder's metrics.csv. The run may be under way.
  static std::vector<EpochStats> read_history(const std::filesystem::path& folder);

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// Where mpirun or srun has put this process. Their variables say so; no MPI library is linked.
struct Rank {
  int index = 0;
  int count = 1;
  int on_node = 0;          ///< its index among those of its machine
  const char* source = "";  ///< the variable that gave the count

  /// Without a launcher, this is the only rank. Throws an Error if the launcher's variables are not numbers
  /// that fit each other.
  static Rank from_environment();

  /// The ranks of a machine take its usable GPUs in turn. Nothing if it has none.
  [[nodiscard]] std::optional<Device> gpu() const;

  bool operator==(const Rank& other) const {
    return index == other.index && count == other.count && on_node == other.on_node;
  }
};

/// What summary.json holds. It depends neither on the folder's name nor on how the ranks shared the work.
struct MembersSummary {
  struct Member {
    std::string folder;  ///< within that of all members
    Recipe recipe;
    std::optional<EpochStats> best;
    std::int64_t errors = 0;
    std::int64_t count = 0;        ///< the samples that the errors are counted in
    std::optional<double> rmse{};  ///< of a regression, in place of the errors
  };

  std::string data;
  std::string split;      ///< "test", "holdout", "validation" or "train"
  bool by_group = false;  ///< the split is a holdout of whole groups
  std::vector<Member> members;
  std::optional<std::int64_t> committee;   ///< its errors; none if the members hold out different samples
  std::optional<double> committee_rmse{};  ///< the same for a regression

  /// That of every member; none if their folds differ in size.
  [[nodiscard]] std::optional<std::int64_t> count() const;
  [[nodiscard]] double mean_errors() const;
  /// All the members' errors, as a share of all their samples.
  [[nodiscard]] double error_rate() const;
  /// The lowest and the highest among the members.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> error_range() const;
  [[nodiscard]] std::pair<double, double> rate_range() const;
  [[nodiscard]] std::string to_json() const;
};

/// A run for each recipe, in the sub-folders member-1, member-2 and so on, shared among a launcher's ranks.
/// The ranks tell each other nothing but what they leave in the folder.
class Members {
 public:
  /// `options.folder` is that of all members. Each starts from `start`, if there is one. Throws an Error if
  /// the folder holds a single run, or more members than these. `data` must outlive this object.
  Members(std::vector<Recipe> recipes, Device device, const Dataset& data, RunOptions options, Rank rank = {},
          std::optional<Model> start = {});

  /// Fits each member of this rank. One that diverges does not keep the others from training: Diverged is
  /// thrown after the last. `fit_member`, if given, does `open(member).fit()` in its own way, and returns
  /// false to skip the rest.
  void fit(const std::function<bool(std::size_t member)>& fit_member = {}) const;
  /// `member` counts from 0.
  [[nodiscard]] Run open(std::size_t member) const;

  [[nodiscard]] const std::filesystem::path& folder() const { return options_.folder; }
  /// The sub-folders of the members that no rank has finished yet.
  [[nodiscard]] std::vector<std::string> unfinished() const;
  /// Scores the members alone and together, on the test split or else on what they validated on, and writes
  /// summary.json. Nothing while a member is unfinished. Of several ranks, only one gets the summary.
  [[nodiscard]] std::optional<MembersSummary> summarise(const std::string& data_name) const;

  /// The model of each member that a folder's summary.json lists, for a Committee.
  static std::vector<std::filesystem::path> model_files(const std::filesystem::path& folder);

 private:
  [[nodiscard]] bool is_finished(std::size_t member) const;

  std::vector<Recipe> recipes_;
  Device device_;
  const Dataset* data_;
  RunOptions options_;
  Rank rank_;
  std::optional<Model> start_;
  bool was_summarised_ = false;  ///< before this launch
};

}  // namespace perceptile
