#include "report/report.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/output_file.hpp"
#include "io/png.hpp"
#include "report/comparison.hpp"
#include "report/page.hpp"
#include "report/sheet.hpp"
#include "run/layout.hpp"
#include "train/holdout.hpp"
#include "util/display.hpp"
#include "util/files.hpp"

namespace perceptile::report {
namespace {

namespace fs = std::filesystem;

bool holds_run(const fs::path& folder) { return fs::exists(folder / run_layout::metrics); }

/// The runs that those folders are or hold. A member that has saved nothing yet gets a note.
std::vector<fs::path> run_folders(const std::vector<std::string>& folders, std::vector<std::string>& notes) {
  std::vector<fs::path> runs;
  for (const std::string& folder : folders) {
    if (!fs::is_directory(folder))
      throw Error(fmt::format("{} is not a folder; name the one that `train` wrote", folder));
    const std::size_t before = runs.size();
    if (holds_run(folder)) runs.emplace_back(folder);
    const int members = holds_run(folder) ? 0 : run_layout::last_member_in(folder);
    for (int index = 0; index < members; ++index) {
      const fs::path member = fs::path(folder) / run_layout::member(index);
      if (holds_run(member)) {
        runs.push_back(member);
      } else if (fs::exists(member)) {
        notes.push_back(
            printable(fmt::format("{} has saved nothing yet, and is left out.", member.string())));
      }
    }
    if (runs.size() == before)
      throw Error(fmt::format("{} is not a run's folder: it has no {}", folder, run_layout::metrics));
  }
  return runs;
}

RunFigures figures_of(const SavedRun& run) {
  RunFigures figures{.folder = run.folder.string()};
  if (!run.evaluation) return figures;
  figures.count = run.evaluation->count;
  if (run.model.is_regression()) {
    figures.rmse = run.evaluation->rmse();
  } else {
    figures.errors = run.evaluation->errors;
  }
  return figures;
}

void save_sheet(const Sheet& sheet, const std::string& file) {
  save_signed_png(file, sheet.pixels(), sheet.height(), sheet.width());
}

}  // namespace

RunReport write_run_report(const std::vector<std::string>& folders, const DataFlags& data,
                           const std::string& file, const DataLoader& load) {
  RunReport result{.file = file};
  const std::vector<fs::path> runs = run_folders(folders, result.notes);
  if (file.empty())
    result.file = folders.size() > 1 ? "comparison.html" : (fs::path(folders.at(0)) / "report.html").string();
  check_output("-o", result.file, page_signature);

  result.compares = folders.size() > 1 || !holds_run(folders.at(0));
  if (!result.compares) {
    const SavedRun run = SavedRun::read(runs.front(), data, load);
    result.runs.push_back(figures_of(run));
    result.notes = run.notes;
    write_atomically(result.file, run_page(run));
    return result;
  }
  Comparison comparison(result.notes);
  for (const fs::path& folder : runs) {
    const SavedRun run = naming(folder.string(), [&] { return SavedRun::read(folder, data, load); });
    result.runs.push_back(figures_of(run));
    comparison.add(run);
  }
  result.notes = comparison.notes();
  write_atomically(result.file, comparison.page());
  return result;
}

DeformationSheet write_deformation_sheet(const Recipe& recipe, const Dataset& data, const std::string& file) {
  constexpr int max_rows = 12;
  constexpr int columns = 16;
  const Sheet sheet = recipe.holdout.count > 0
                          ? deformation_sheet(recipe, hold_out(data, recipe.holdout), max_rows, columns)
                          : deformation_sheet(recipe, data, max_rows, columns);
  save_sheet(sheet, file);
  return {.file = file, .rows = sheet.rows(), .columns = columns};
}

void write_prediction_sheet(const Model& model, const PredictResult& result, const std::string& file) {
  const int count = static_cast<int>(std::min(result.count, max_predictions_on_sheet));
  const int columns = std::clamp(count, 1, count <= 200 ? 10 : 32);
  Sheet sheet(std::max(1, (count + columns - 1) / columns), columns, model.input());
  for (const auto& [index, image] : result.images) {
    const int cell = static_cast<int>(index);
    if (cell < count) sheet.draw(cell / columns, cell % columns, intensities_for(model, image));
  }
  save_sheet(sheet, file);
}

}  // namespace perceptile::report
