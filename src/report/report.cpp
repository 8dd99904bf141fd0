#include "report/report.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <utility>

#include "io/output_file.hpp"
#include "io/png.hpp"
#include "model/features.hpp"
#include "perceptile/names.hpp"
#include "perceptile/run.hpp"
#include "report/page.hpp"
#include "report/sheet.hpp"
#include "run/ensemble.hpp"
#include "run/layout.hpp"
#include "run/metrics.hpp"
#include "run/recipe_flags.hpp"
#include "run/record.hpp"
#include "train/holdout.hpp"
#include "util/display.hpp"
#include "util/files.hpp"

namespace perceptile::report {
namespace {

namespace fs = std::filesystem;

/// A record's paths are relative to where its command was typed. If that place is gone, they are tried here.
class WorkingFolder {
 public:
  explicit WorkingFolder(const fs::path& folder) { fs::current_path(folder, ignored_); }
  WorkingFolder(const WorkingFolder&) = delete;
  WorkingFolder& operator=(const WorkingFolder&) = delete;
  ~WorkingFolder() { fs::current_path(before_, ignored_); }

 private:
  fs::path before_ = fs::current_path();
  std::error_code ignored_;
};

DataFlags recorded_data(const TrainArguments& arguments) {
  return {.source = arguments.value("--data").value_or(DataFlags{}.source),
          .labels = arguments.value("--labels").value_or(""),
          .groups = arguments.value("--groups").value_or(""),
          .test = arguments.value("--test").value_or(""),
          .label_column = arguments.value("--label-column"),
          .group_column = arguments.value("--group-column"),
          .shape = arguments.value("--shape"),
          .range = arguments.value("--range"),
          .header = arguments.value("--header"),
          .decimal = arguments.value("--decimal"),
          .transposed = arguments.value("--transposed")};
}

/// For a run that left no command: the data that the user names, or a built-in set with the run's digest.
/// The source is empty if there is neither.
DataFlags guessed_data(DataFlags given, const std::string& train_digest) {
  constexpr std::string_view mnist_digest = "86ecf30d";
  if (train_digest == mnist_digest) given.source = "mnist";
  if (given.source.empty() && train_digest == load_dataset("sample").train.digest()) given.source = "sample";
  return given;
}

/// The nearest thing to the command of a run that left none.
TrainArguments rebuilt_arguments(const fs::path& folder, const Recipe& recipe, const DataFlags& data) {
  const bool unchanged = is_preset(recipe.name) && Recipe::preset(recipe.name) == recipe;
  TrainArguments arguments;
  arguments.add("--recipe", unchanged ? recipe.name : (folder / run_layout::recipe).string());
  arguments.add("--data", data.source.empty() ? "DATA" : data.source);
  if (!data.labels.empty()) arguments.add("--labels", data.labels);
  if (!data.test.empty()) arguments.add("--test", data.test);
  if (!data.groups.empty()) arguments.add("--groups", data.groups);
  if (data.group_column) arguments.add("--group-column", *data.group_column);
  return arguments;
}

std::string command_line(const TrainArguments& arguments) {
  std::string command = "perceptile train";
  for (const std::string& word : arguments.words) command += fmt::format(" {}", shell_word(word));
  return command;
}

/// A comment for the run's command, if that would no longer repeat it.
std::string remark_on_preset(const RunRecord& record, const Recipe& recipe) try {
  const std::string change = preset_change(RecipeFlags::recorded(record.arguments), recipe);
  return change.empty()
             ? ""
             : fmt::format("\n# Since this run, {}. Give its recipe.json to --recipe to repeat it.", change);
} catch (const Error&) {
  return "";  // arguments that this version cannot read
}

/// Whether these are the run's training samples, or may be. Columns that the model does not take, such as one
/// of groups, make them no new ones.
bool is_run_data(const Split& split, const RunRecord& record, const Model& model) {
  if (record.train_digest.empty() || record.train_digest == split.digest()) return true;
  if (!split.is_table() || model.input_kind() != InputKind::table) return false;
  return false;
}

/// With other groups, the run's samples would give a holdout that the net has trained on.
Dataset load_run_data(const DataFlags& flags, const RunRecord& record, const Model& model,
                      const DataLoader& load) {
  Dataset data = load(flags, &model, !model.groups_digest().empty());
  const std::string difference = groups_difference(model.groups_digest(), groups_digest(data.train));
  if (!difference.empty() && is_run_data(data.train, record, model))
    throw Error(fmt::format("these are the run's samples with other groups: {}", difference));
  return data;
}

/// The page can do without the run's data, and then says so.
std::optional<Dataset> try_run_data(const DataFlags& flags, const RunRecord& record, Page& page,
                                    const DataLoader& load) {
  constexpr std::string_view advice = "Name it with --data to add the test figures and the samples.";
  if (flags.source.empty()) {
    page.notes.push_back(fmt::format("The folder does not say which data the run used. {}", advice));
    return std::nullopt;
  }
  try {
    const WorkingFolder there(record.directory);
    return load_run_data(flags, record, *page.model, load);
  } catch (const Error& error) {
    page.notes.push_back(fmt::format("The run's data could not be read ({}). {}", error.what(), advice));
    return std::nullopt;
  }
}

void add_training_facts(Page& page, const RunRecord& record) {
  const Network& network = page.model->network();
  const double seconds = train_seconds(page.history);
  std::set<std::string_view> engines;
  for (const EpochStats& epoch : page.history) engines.insert(name_of(epoch.engine));
  const auto count = static_cast<double>(page.train_count);
  if (page.best_epoch > 0) {
    const std::int64_t errors = page.history[page.best_epoch - 1].validation_errors;
    page.facts.push_back({"Best epoch", fmt::format("{} of {}", page.best_epoch, page.history.size()),
                          fmt::format("{} validation errors", errors)});
    page.facts.push_back({"Training time", duration(seconds),
                          printable(fmt::format("{}", fmt::join(record.devices, ", then ")))});
    const auto epochs = static_cast<double>(page.history.size());
    page.facts.push_back(
        {"Speed",
         count > 0 ? fmt::format("{:.2f} µs", 1e6 * seconds / epochs / count) : duration(seconds / epochs),
         fmt::format("{}, on the engine {}", count > 0 ? "a sample" : "an epoch",
                     fmt::join(engines, " and "))});
  }
  const auto millions = static_cast<double>(network.parameter_count()) / 1e6;
  page.facts.push_back(
      {"Parameters",
       millions < 1 ? fmt::format("{}", network.parameter_count()) : fmt::format("{:.1f} million", millions),
       fmt::format("{}, {}", name_of(network), name_of(network.activation))});
}

/// Scores the test split, or the only one, and says how the data differs from the run's. A run that was kept
/// from the test split is scored on its holdout, unless `test_wanted`. `data` becomes what the page refers
/// to.
void add_data(Page& page, Dataset& data, const RunRecord& record, bool test_wanted) {
  const bool same_training = is_run_data(data.train, record, *page.model);
  bool on_holdout = false;
  if (same_training && page.recipe.holdout.count > 0) {
    Dataset parts = hold_out(data, page.recipe.holdout);
    on_holdout = !data.test || (record.test_digest.empty() && !test_wanted);
    page.holdout_count = data.train.count() - parts.train.count();
    data.train = std::move(parts.train);
    if (on_holdout) data.test = std::move(parts.test);
  }
  if (!same_training) {
    page.notes.emplace_back(
        "This is not the data that the run trained on. The curves are the run's own; the test "
        "figures and the samples are this data's.");
  } else if (on_holdout) {
    page.notes.emplace_back(
        "The errors below are on the samples that the run held out, which also chose its best epoch.");
  } else if (!data.test) {
    page.notes.emplace_back(
        "The data has no test split, so the errors below are on samples that the net trained on.");
  } else if (record.train_count > 0 && record.test_digest != data.test->digest()) {
    page.notes.emplace_back("This is not the test split that the run had.");
  }
  if (same_training) page.train_count = data.train.count();
  page.data = &data;
  page.tested = data.test ? &*data.test : &data.train;
  page.scored = score(*page.model, data, *page.tested);
  const auto errors = static_cast<double>(page.scored.misread.size());
  const char* usual_name = data.test || !same_training ? "Test error" : "Training error";
  page.facts.push_back({on_holdout ? "Holdout error" : usual_name,
                        percent(errors / static_cast<double>(page.tested->count()), 2),
                        printable(fmt::format("{} of {} on {}", page.scored.misread.size(),
                                              page.tested->count(), data_label(data.name)))});
}

/// With the recipe and the history.
Page page_of_run(const fs::path& folder, const Model& model) {
  Page page;
  page.model = &model;
  page.recipe = Recipe::load(folder / run_layout::recipe);
  page.history = Run::read_history(folder);
  if (const std::optional<EpochStats> best = best_epoch(page.history)) page.best_epoch = best->epoch;
  if (std::ssize(page.history) < page.recipe.epochs) {
    page.notes.push_back(fmt::format("The run is not finished: {} of {} epochs are saved.",
                                     page.history.size(), page.recipe.epochs));
  }
  return page;
}

void save_sheet(const Sheet& sheet, const std::string& file) {
  save_signed_png(file, sheet.pixels(), sheet.height(), sheet.width());
}

}  // namespace

RunReport write_run_report(const fs::path& folder, const DataFlags& data, const std::string& file,
                           const DataLoader& load) {
  if (!fs::is_directory(folder))
    throw Error(fmt::format("{} is not a folder; name the one that `train` wrote", folder.string()));
  if (!fs::exists(folder / run_layout::metrics))
    throw Error(fmt::format("{} is not a run's folder: it has no {}", folder.string(), run_layout::metrics));
  RunReport result{.file = file.empty() ? (folder / "report.html").string() : file};
  check_output("-o", result.file, page_signature);
  const Model model = Model::load(folder / run_layout::best_model);
  Page page = page_of_run(folder, model);

  const std::optional<RunRecord> saved = RunRecord::load(folder);
  const RunRecord record = saved ? *saved : RunRecord::from_checkpoint(folder);
  page.holdout_count = model.groups_digest().empty() ? page.recipe.holdout.count : record.holdout_count;
  page.train_count = record.train_count - std::min(record.train_count, page.holdout_count);
  const DataFlags run_data =
      record.has_command() ? recorded_data(record.arguments) : guessed_data(data, record.train_digest);
  if (record.has_command()) {
    page.command = command_line(record.arguments) + remark_on_preset(record, page.recipe);
  } else {
    page.command =
        fmt::format("{}\n# Rebuilt from recipe.json, since {}. Add --init if the run had it.",
                    command_line(rebuilt_arguments(folder, page.recipe, run_data)),
                    saved ? "the run was started through the library" : "the folder has no run.json");
  }

  std::optional<Dataset> loaded = data.source.empty() ? try_run_data(run_data, record, page, load)
                                                      : load_run_data(data, record, model, load);
  if (loaded) add_data(page, *loaded, record, !data.test.empty());
  add_training_facts(page, record);
  page.title = printable(loaded ? fmt::format("{} on {}", page.recipe.name, loaded->name) : page.recipe.name);
  for (std::string& note : page.notes) note = printable(note);

  write_atomically(result.file, to_html(page));
  result.notes = page.notes;
  if (loaded) {
    result.errors = page.scored.misread.size();
    result.count = page.tested->count();
  }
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
  const int count = static_cast<int>(std::min(result.predictions.size(), max_predictions_on_sheet));
  const int columns = std::clamp(count, 1, count <= 200 ? 10 : 32);
  Sheet sheet(std::max(1, (count + columns - 1) / columns), columns, model.input());
  for (const auto& [index, image] : result.images) {
    const int cell = static_cast<int>(index);
    if (cell < count) sheet.draw(cell / columns, cell % columns, intensities_for(model, image));
  }
  save_sheet(sheet, file);
}

}  // namespace perceptile::report
