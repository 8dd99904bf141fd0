// Each command is a function from its flags to its result. main.cpp fills the one, and output.hpp prints the
// other.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "inputs.hpp"
#include "io/labels.hpp"
#include "outside_kernels.hpp"
#include "perceptile/perceptile.hpp"
#include "voters.hpp"

namespace perceptile::app {

/// The settings are kept as typed, so that they are all parsed, and refused, in one way.
struct TrainFlags {
  std::vector<std::string> recipes{"quick"};
  DataFlags data;
  std::string out;
  bool resume = false;
  std::string init;
  std::string device = "auto";
  std::vector<std::string> kernels;
  std::optional<std::string> layers, epochs, batch, rate, loss, seed, engine, holdout, fold, members;
  bool no_deform = false;
  bool no_shuffle = false;
  bool log_test = false;
  std::vector<std::string> arguments;  ///< all of the above as typed, without the folder's

  [[nodiscard]] bool has_members() const { return members || recipes.size() > 1; }
};

/// What `train` would make of these arguments.
TrainFlags train_flags_of(std::vector<std::string> train_arguments);

struct TrainResult {
  std::string device;
  Engine engine = Engine::step;  ///< the one that ran the most epochs
  std::vector<OutsideKernel> kernels;
  std::string data;
  std::string test_data;
  int epochs = 0;
  double train_seconds = 0;     ///< of all finished epochs, those before a resume too
  double wall_seconds = 0;      ///< of this command
  std::size_t train_count = 0;  ///< without the holdout
  Holdout holdout;
  std::int64_t holdout_count = 0;  ///< whole groups may have more or fewer samples than `holdout` asks for
  std::optional<EpochStats> best;
  std::optional<Evaluation> test;
  std::string folder;
  std::string model;
  int signal = 0;  ///< the one that stopped the run early, or 0

  [[nodiscard]] std::int64_t validation_count() const {
    return holdout_count > 0 ? holdout_count : static_cast<std::int64_t>(train_count);
  }
  [[nodiscard]] double us_per_sample() const {
    return epochs == 0 ? 0 : 1e6 * train_seconds / epochs / static_cast<double>(train_count);
  }
};

TrainResult train(const TrainFlags& flags);

struct MemberResult {
  std::string folder;  ///< within that of all members
  Recipe recipe;
  std::optional<EpochStats> best;
  std::int64_t errors = 0;
  std::int64_t count = 0;  ///< the samples that they are counted in
};

/// It depends neither on the folder's name nor on how the ranks shared the work.
struct MembersSummary {
  std::string data;
  std::string split;      ///< "test", "holdout" or "train"
  bool by_group = false;  ///< it is a holdout of whole groups
  std::vector<MemberResult> members;
  std::optional<std::int64_t> committee;  ///< its errors; none if the members hold out different samples

  /// That of every member; none if their folds differ in size.
  [[nodiscard]] std::optional<std::int64_t> count() const;
  [[nodiscard]] double mean() const;
  /// All the members' errors, as a share of all their samples.
  [[nodiscard]] double error_rate() const;
  [[nodiscard]] std::int64_t lowest() const;
  [[nodiscard]] std::int64_t highest() const;
  /// The lowest and the highest of the members' own shares.
  [[nodiscard]] std::pair<double, double> rate_range() const;
};

struct MembersResult {
  std::string folder;
  std::vector<std::string> missing;       ///< the folders of the members that are not finished
  std::optional<MembersSummary> summary;  ///< if none is missing
  bool reports = true;                    ///< false for all but one of a launcher's ranks
  int signal = 0;                         ///< as in TrainResult
};

MembersResult train_members(const TrainFlags& flags);

struct EvalFlags {
  VoterFlags voters;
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
  VoterFlags voters;
  std::string device = "cpu";
  std::vector<std::string> files;
  DataFlags reading;  ///< how files of rows are read
  std::optional<std::string> framing;
  std::string show;
  bool csv = false;
};

/// With neither guesses nor an error, the picture is blank.
struct Prediction {
  std::string file;
  std::size_t row = 0;  ///< counted from 1; 0 for a picture
  std::optional<Guesses> guesses{};
  std::string error{};
};

struct PredictResult {
  std::vector<std::string> class_names;
  std::vector<Prediction> predictions;
  RowIds ids;  ///< those of the last file of rows
};

/// A file that cannot be read gets a prediction with an error. Only other failures throw.
PredictResult predict(const PredictFlags& typed);

struct ReportFlags {
  std::string folder;
  DataFlags data;  ///< with no source, the run's own
  std::string out;
};

struct ReportResult {
  std::string file;
  std::optional<std::size_t> errors{}, count{};  ///< none if the data is not at hand
};

ReportResult write_report(const ReportFlags& flags);

using InspectResult = std::variant<Dataset, Model>;

InspectResult inspect(const DataFlags& flags);

struct DeformFlags {
  std::string recipe = "quick";
  std::optional<std::string> seed;
  DataFlags data;
  std::string out;
};

struct DeformResult {
  std::string file;
  int rows = 0;
  int columns = 0;
};

DeformResult deform(const DeformFlags& flags);

}  // namespace perceptile::app
