// Each command is a function from its flags to its result. main.cpp fills the one, and output.hpp prints the
// other.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "io/data_flags.hpp"
#include "io/outside_kernels.hpp"
#include "io/predict.hpp"
#include "perceptile/perceptile.hpp"
#include "perceptile/run.hpp"
#include "report/report.hpp"
#include "run/recipe_flags.hpp"

namespace perceptile::app {

/// Loads the data, showing a download's progress and the loader's notes. The rest is as in
/// `load_dataset`.
Dataset load_data(const DataFlags& flags, const Model* model = nullptr, bool groups_wanted = true);

struct TrainFlags {
  RecipeFlags recipe;
  DataFlags data;
  std::string out;
  bool resume = false;
  bool log_test = false;
  std::string device = "auto";
  std::vector<std::string> kernels;
  std::vector<std::string> arguments;  ///< all of the above as typed, without the folder's
};

struct TrainResult {
  std::string device;
  Engine engine = Engine::step;  ///< the one that ran the most epochs
  std::vector<OutsideKernel> kernels;
  std::string data;
  std::string test_data;
  int epochs = 0;
  double train_seconds = 0;      ///< of all finished epochs, those before a resume too
  double wall_seconds = 0;       ///< of this command
  std::int64_t train_count = 0;  ///< without the holdout
  Holdout holdout;
  std::int64_t holdout_count = 0;     ///< whole groups may have more or fewer samples than `holdout` asks for
  std::int64_t validation_count = 0;  ///< of the holdout or the validation split
  std::optional<EpochStats> best;
  std::optional<Evaluation>
      scored;  ///< on the samples that each epoch was; only for a regression, or with no test
  std::optional<Evaluation> test;
  std::string folder;
  std::string model;
  int signal = 0;  ///< the one that stopped the run early, or 0

  [[nodiscard]] bool is_regression() const { return scored && scored->is_regression(); }
  [[nodiscard]] std::int64_t scored_count() const {
    return validation_count > 0 ? validation_count : train_count;
  }
  [[nodiscard]] double us_per_sample() const {
    return epochs == 0 ? 0 : 1e6 * train_seconds / epochs / static_cast<double>(train_count);
  }
};

TrainResult train(const TrainFlags& flags);

struct MembersResult {
  std::string folder;
  std::vector<std::string> missing;       ///< the folders of the members that are not finished
  std::optional<MembersSummary> summary;  ///< if none is missing
  bool reports = true;                    ///< false for all but one of a launcher's ranks
  int signal = 0;                         ///< as in TrainResult
};

MembersResult train_members(const TrainFlags& flags);

/// The models of `eval` and `predict`, and how they are shown each image.
struct EnsembleFlags {
  std::vector<std::string> models;  ///< files, or folders of `train --members`
  std::optional<std::string> average, seed, precision;
};

struct EvalFlags {
  EnsembleFlags ensemble;
  DataFlags data;
  bool held_out = false;
  std::string device = "auto";
};

struct EvalResult {
  std::string device;
  std::string data;
  std::string split;  ///< "test", "holdout" or "train"
  std::vector<std::string> models;
  int average = 0;
  std::vector<std::string> class_names;
  Evaluation evaluation;
};

EvalResult eval(const EvalFlags& flags);

struct PredictFlags {
  EnsembleFlags ensemble;
  std::string device = "cpu";
  std::vector<std::string> files;
  DataFlags reading;  ///< how files of rows are read
  std::optional<std::string> framing;
  std::string show;
  bool csv = false;
  bool probabilities = false;
};

/// Prints the predictions as they come, since there may be more than fit in memory.
PredictResult predict(PredictFlags flags, bool json);

struct ReportFlags {
  std::vector<std::string> folders;
  DataFlags data;  ///< with no source, the run's own
  std::string out;
};

report::RunReport write_report(const ReportFlags& flags);

using InspectResult = std::variant<Dataset, Model>;

InspectResult inspect(const DataFlags& flags);

struct DeformFlags {
  std::string recipe = "quick";
  std::optional<std::string> seed;
  DataFlags data;
  std::string out;
};

report::DeformationSheet deform(const DeformFlags& flags);

}  // namespace perceptile::app
