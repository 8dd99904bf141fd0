// What the program writes for people to look at: pages about runs, and sheets of images.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "io/data_flags.hpp"
#include "io/predict.hpp"
#include "perceptile/recipe.hpp"

namespace perceptile::report {

/// Loads data for a model, as `load_dataset` does.
using DataLoader = std::function<Dataset(const DataFlags& flags, const Model* model, bool groups_wanted)>;

/// The numbers are absent if the run's data is not at hand.
struct RunFigures {
  std::string folder;
  std::optional<std::int64_t> errors{}, count{};
  std::optional<double> rmse{};  ///< of a regression, in place of the errors
};

struct RunReport {
  std::string file;
  std::vector<std::string> notes{};  ///< those at the top of the page
  std::vector<RunFigures> runs{};
  bool compares = false;  ///< otherwise there is just one run
};

/// Describes a run in one HTML page, or compares several runs or a folder's members. The page is by default
/// report.html in the folder, or for several folders comparison.html. If `data` has no source, each run's
/// record says which data it had.
RunReport write_run_report(const std::vector<std::string>& folders, const DataFlags& data,
                           const std::string& file, const DataLoader& load);

struct DeformationSheet {
  std::string file;
  int rows = 0;
  int columns = 0;
};

/// A PNG of the first images that the recipe trains on: each as it is, and then as successive epochs see it.
DeformationSheet write_deformation_sheet(const Recipe& recipe, const Dataset& data, const std::string& file);

inline constexpr std::size_t max_predictions_on_sheet = 1024;

/// A PNG of what `model` saw for each of the first predictions. The cell of a blank or unreadable picture is
/// empty.
void write_prediction_sheet(const Model& model, const PredictResult& result, const std::string& file);

}  // namespace perceptile::report
