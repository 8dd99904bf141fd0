#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <set>
#include <utility>

#include "commands.hpp"
#include "common/console.hpp"
#include "common/quoting.hpp"
#include "engine/recipe_names.hpp"
#include "model/features.hpp"
#include "output.hpp"
#include "output_file.hpp"
#include "perceptile/io.hpp"
#include "report/history.hpp"
#include "report/page.hpp"
#include "run/checkpoint.hpp"
#include "run_record.hpp"
#include "train.hpp"
#include "train/epoch_loop.hpp"
#include "train/holdout.hpp"
#include "util/files.hpp"

namespace perceptile::app {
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

/// For a folder without a record, the nearest thing that its other files allow.
RunRecord reconstruct_record(const fs::path& folder, const Recipe& recipe, const DataFlags& given) {
  RunRecord record;
  if (const fs::path state = folder / "state.safetensors"; fs::exists(state))
    record.train_digest = Checkpoint::load(state).identity.data_digest;
  const bool unchanged = is_preset(recipe.name) && Recipe::preset(recipe.name) == recipe;
  record.arguments = {"--recipe", unchanged ? recipe.name : (folder / "recipe.json").string()};

  constexpr std::string_view mnist_digest = "86ecf30d";
  std::string source = given.source;
  if (record.train_digest == mnist_digest) source = "mnist";
  if (source.empty() && record.train_digest == load_dataset("sample").train.digest()) source = "sample";
  record.arguments.insert(record.arguments.end(), {"--data", source.empty() ? "DATA" : source});
  if (!given.labels.empty()) record.arguments.insert(record.arguments.end(), {"--labels", given.labels});
  if (!given.test.empty()) record.arguments.insert(record.arguments.end(), {"--test", given.test});
  if (!given.groups.empty()) record.arguments.insert(record.arguments.end(), {"--groups", given.groups});
  if (given.group_column)
    record.arguments.insert(record.arguments.end(), {"--group-column", *given.group_column});
  return record;
}

/// A comment for the run's command, if that would no longer repeat it.
std::string remark_on_preset(const RunRecord& record, const Recipe& recipe) try {
  const std::string change = preset_change(train_flags_of(record.arguments), recipe);
  return change.empty()
             ? ""
             : "\n# Since this run, " + change + ". Give its recipe.json to --recipe to repeat it.";
} catch (const Error&) {
  return "";  // arguments that this version cannot read
}

/// Whether these are the run's training samples, or may be. Columns that the model does not take, such as one
/// of groups, make them no new ones.
bool is_run_data(const Split& split, const RunRecord& record, const Model& model) {
  if (record.train_digest.empty() || record.train_digest == split.digest()) return true;
  if (!split.is_table() || model.features().empty()) return false;
  std::vector<Feature> unscaled;
  for (const Feature& feature : model.features()) unscaled.push_back({feature.name, 0, 1});
  return record.train_digest == standardised(split, unscaled).digest();
}

/// With other groups, the run's own samples would give a holdout that the net has trained on.
Dataset load_run_data(const DataFlags& flags, const RunRecord& record, const Model& model) {
  Dataset data = load_data(flags, &model, !model.groups_digest().empty());
  const std::string difference = groups_difference(model.groups_digest(), groups_digest(data.train));
  if (!difference.empty() && is_run_data(data.train, record, model))
    throw Error("these are the run's samples with other groups: " + difference);
  return data;
}

/// What the flags name, or else what the run used. The page can do without, and then says so.
std::optional<Dataset> find_data(const DataFlags& given, const RunRecord& record, const Model& model,
                                 std::vector<std::string>& notes) {
  if (!given.source.empty()) return load_run_data(given, record, model);
  const std::string advice = "Name it with --data to add the test figures and the samples.";
  try {
    const DataFlags recorded = train_flags_of(record.arguments).data;
    if (record.directory.empty() && recorded.source == "DATA") {
      notes.push_back("The folder does not say which data the run used. " + advice);
      return std::nullopt;
    }
    const WorkingFolder there(record.directory);
    return load_run_data(recorded, record, model);
  } catch (const Error& error) {
    notes.push_back(fmt::format("The run's data could not be read ({}). {}", error.what(), advice));
    return std::nullopt;
  }
}

void add_training_facts(report::Page& page, const RunRecord& record) {
  const Network& network = page.model->network();
  double seconds = 0;
  std::set<std::string_view> engines;
  for (const EpochStats& epoch : page.history) {
    seconds += epoch.train_seconds;
    engines.insert(name_of(engine_names, epoch.engine));
  }
  const auto count = static_cast<double>(page.train_count);
  if (page.best_epoch > 0) {
    const std::int64_t errors = page.history[page.best_epoch - 1].validation_errors;
    page.facts.push_back({"Best epoch", fmt::format("{} of {}", page.best_epoch, page.history.size()),
                          fmt::format("{} validation errors", errors)});
    page.facts.push_back({"Training time", duration(seconds), printable(joined(record.devices, ", then "))});
    const auto epochs = static_cast<double>(page.history.size());
    page.facts.push_back(
        {"Speed", count > 0 ? fixed(1e6 * seconds / epochs / count, 2) + " µs" : duration(seconds / epochs),
         fmt::format("{}, on the engine {}", count > 0 ? "a sample" : "an epoch", joined(engines, " and "))});
  }
  const auto millions = static_cast<double>(network.parameter_count()) / 1e6;
  page.facts.push_back(
      {"Parameters",
       millions < 1 ? fmt::format("{}", network.parameter_count()) : fixed(millions, 1) + " million",
       fmt::format("{}, {}", shape_of(network), name_of(activation_names, network.activation))});
}

/// Scores the test split, or the only one, and says how the data differs from the run's. A run that was kept
/// from the test split is scored on its holdout, unless `test_wanted`. `data` becomes what the page refers
/// to.
void add_data(report::Page& page, Dataset& data, const RunRecord& record, bool test_wanted) {
  const bool same_training = is_run_data(data.train, record, *page.model);
  bool blind = false;
  if (same_training && page.recipe.holdout.count > 0) {
    Dataset parts = hold_out(data, page.recipe.holdout);
    blind = !data.test || (record.test_digest.empty() && !test_wanted);
    page.holdout_count = data.train.count() - parts.train.count();
    data.train = std::move(parts.train);
    if (blind) data.test = std::move(parts.test);
  }
  if (!same_training) {
    page.notes.emplace_back(
        "This is not the data that the run trained on. The curves are the run's own; the test "
        "figures and the samples are this data's.");
  } else if (blind) {
    page.notes.emplace_back(
        "The errors below are on the samples that the run held out, which also chose its best epoch.");
  } else if (!data.test) {
    page.notes.emplace_back(
        "The data has no test split, so the errors below are on samples that the net trained on.");
  } else if (!record.directory.empty() && record.test_digest != data.test->digest()) {
    page.notes.emplace_back("This is not the test split that the run had.");
  }
  if (same_training) page.train_count = data.train.count();
  page.data = &data;
  page.tested = data.test ? &*data.test : &data.train;
  page.scored = report::score(*page.model, data, *page.tested);
  const auto errors = static_cast<double>(page.scored.misread.size());
  const char* usual_name = data.test || !same_training ? "Test error" : "Training error";
  page.facts.push_back({blind ? "Holdout error" : usual_name,
                        report::percent(errors / static_cast<double>(page.tested->count()), 2),
                        printable(fmt::format("{} of {} on {}", page.scored.misread.size(),
                                              page.tested->count(), data_label(data.name)))});
}

}  // namespace

ReportResult write_report(const ReportFlags& flags) {
  const fs::path folder = flags.folder;
  if (!fs::is_directory(folder))
    throw Error(fmt::format("{} is not a folder; name the one that `train` wrote", flags.folder));
  if (!fs::exists(folder / "metrics.csv"))
    throw Error(fmt::format("{} is not a run's folder: it has no metrics.csv", flags.folder));
  ReportResult result{.file = flags.out.empty() ? (folder / "report.html").string() : flags.out};
  check_output("-o", result.file, report::page_signature);
  const Model model = Model::load(folder / "best.safetensors");
  report::Page page;
  page.model = &model;
  page.recipe = Recipe::load(folder / "recipe.json");
  page.history = report::read_history(folder / "metrics.csv");
  if (const Progress progress{.history = page.history, .totals = {}}; progress.best() != nullptr)
    page.best_epoch = progress.best()->epoch;
  if (std::ssize(page.history) < page.recipe.epochs) {
    page.notes.push_back(fmt::format("The run is not finished: {} of {} epochs are saved.",
                                     page.history.size(), page.recipe.epochs));
  }

  const std::optional<RunRecord> saved = RunRecord::load(folder);
  const RunRecord record = saved ? *saved : reconstruct_record(folder, page.recipe, flags.data);
  page.holdout_count = model.groups_digest().empty() ? page.recipe.holdout.count : record.holdout_count;
  page.train_count = record.train_count - std::min(record.train_count, page.holdout_count);
  page.command = "perceptile train";
  for (const std::string& argument : record.arguments) page.command += ' ' + shell_word(argument);
  if (!saved)
    page.command +=
        "\n# Rebuilt from recipe.json, since the folder has no run.json. Add --init if the run had it.";
  page.command += remark_on_preset(record, page.recipe);

  std::optional<Dataset> data = find_data(flags.data, record, model, page.notes);
  if (data) add_data(page, *data, record, !flags.data.test.empty());
  add_training_facts(page, record);
  page.title = printable(data ? fmt::format("{} on {}", page.recipe.name, data->name) : page.recipe.name);
  for (std::string& note : page.notes) {
    note = printable(note);
    say("note: " + note);
  }

  write_atomically(result.file, report::to_html(page));
  if (data) {
    result.errors = page.scored.misread.size();
    result.count = page.tested->count();
  }
  return result;
}

}  // namespace perceptile::app
