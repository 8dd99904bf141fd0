// What the program writes for people to look at: a run's page, and sheets of images.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "io/data_flags.hpp"
#include "io/predict.hpp"
#include "perceptile/recipe.hpp"

namespace perceptile::report {

/// Loads data for a model, as `load_dataset_for` does.
using DataLoader = std::function<Dataset(const DataFlags& flags, const Model* model, bool groups_wanted)>;

struct RunReport {
  std::string file;
  std::vector<std::string> notes{};              ///< those at the top of the page
  std::optional<std::size_t> errors{}, count{};  ///< none if the data is not at hand
};

/// Describes the run in `folder` in one HTML page, by default report.html there. If `data` has no source, the
/// run's record says which data it had.
RunReport write_run_report(const std::filesystem::path& folder, const DataFlags& data,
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
