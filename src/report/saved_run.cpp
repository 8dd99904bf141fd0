#include "report/saved_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "perceptile/run.hpp"
#include "run/ensemble.hpp"
#include "run/layout.hpp"
#include "run/recipe_flags.hpp"
#include "train/evaluation.hpp"
#include "train/holdout.hpp"
#include "util/display.hpp"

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

/// --new-head is left out, since the run's own model has that head.
DataFlags recorded_data(const TrainArguments& arguments) {
  return {.source = arguments.value("--data").value_or(DataFlags{}.source),
          .labels = arguments.value("--labels").value_or(""),
          .groups = arguments.value("--groups").value_or(""),
          .test = arguments.value("--test").value_or(""),
          .validation = arguments.value("--validation").value_or(""),
          .label_column = arguments.value("--label-column"),
          .group_column = arguments.value("--group-column"),
          .shape = arguments.value("--shape"),
          .range = arguments.value("--range"),
          .header = arguments.value("--header"),
          .decimal = arguments.value("--decimal"),
          .transposed = arguments.value("--transposed"),
          .ignore = arguments.value("--ignore"),
          .task = arguments.value("--task"),
          .extrapolate = arguments.is_on("--extrapolate")};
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
  if (!data.validation.empty()) arguments.add("--validation", data.validation);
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

/// Whether these are the run's training samples, or may be.
bool is_run_data(const Split& split, const RunRecord& record) {
  return record.train_digest.empty() || record.train_digest == split.digest();
}

/// With other groups, the run's samples would give a holdout that the net has trained on.
Dataset load_run_data(const DataFlags& flags, const SavedRun& run, const DataLoader& load) {
  const bool groups_wanted = !run.model.groups_digest().empty();
  const Model reader = for_training_data(run.model);
  Dataset data = load(flags, &reader, groups_wanted);
  if (reader.framing() != run.model.framing() && !is_run_data(data.train, run.record))
    data = load(flags, &run.model, groups_wanted);
  const std::string difference = groups_difference(run.model.groups_digest(), groups_digest(data.train));
  if (!difference.empty() && is_run_data(data.train, run.record))
    throw Error(fmt::format("these are the run's samples with other groups: {}", difference));
  return data;
}

/// The page can do without the run's data, and then says so.
std::optional<Dataset> try_run_data(const DataFlags& flags, SavedRun& run, const DataLoader& load) {
  constexpr std::string_view advice = "Name it with --data to add the test figures and the samples.";
  if (flags.source.empty()) {
    run.notes.push_back(fmt::format("The folder does not say which data the run used. {}", advice));
    return std::nullopt;
  }
  try {
    const WorkingFolder there(run.record.directory);
    return load_run_data(flags, run, load);
  } catch (const Error& error) {
    run.notes.push_back(fmt::format("The run's data could not be read ({}). {}", error.what(), advice));
    return std::nullopt;
  }
}

/// As far as the folder knows them. The data may add to that.
void add_counts(SavedRun& run) {
  const RunRecord& record = run.record;
  const std::size_t held_out =
      run.model.groups_digest().empty() ? run.recipe.holdout.count : record.holdout_count;
  run.train_count = record.train_count - std::min(record.train_count, held_out);
  run.epoch_scored_count = run.train_count;
  if (run.recipe.holdout.count > 0) {
    run.epoch_role = Role::holdout;
    run.epoch_scored_count = held_out;
  } else if (!record.validation_digest.empty()) {
    run.epoch_role = Role::validation;
    run.epoch_scored_count = record.validation_count;
  }
}

/// Leaves the samples to score as `run.scored()`: the test split, or else those that the run validated on, or
/// else those that it trained on. A run that was kept from the test split stays so, unless `test_wanted`.
void choose_split(SavedRun& run, bool test_wanted) {
  Dataset& data = *run.data;
  if (run.epoch_role == Role::holdout) {
    Dataset parts = hold_out(data, run.recipe.holdout);
    run.epoch_scored_count = parts.test->count();
    data.train = std::move(parts.train);
    if (!data.test || (run.record.test_digest.empty() && !test_wanted)) {
      run.role = Role::holdout;
      data.test = std::move(parts.test);
    }
  } else if (run.epoch_role == Role::validation && data.validation &&
             data.validation->digest() == run.record.validation_digest) {
    run.epoch_scored_count = data.validation->count();
    if (!data.test) {
      run.role = Role::validation;
      data.test = std::move(data.validation);
    }
  }
  run.train_count = data.train.count();
  if (run.epoch_role == Role::training) run.epoch_scored_count = run.train_count;
  if (!data.test) run.role = Role::training;
}

/// Scores the model, and says how the data differs from the run's.
void add_evaluation(SavedRun& run, const DataFlags& given) {
  const Dataset& data = *run.data;
  const bool same_training = is_run_data(data.train, run.record);
  if (same_training) choose_split(run, !given.test.empty());
  if (!same_training && given.source.empty() && !data.test) {
    run.role = Role::training;
    run.notes.emplace_back(
        "The run's data has changed since. It has no test split, so the figures below are on samples that "
        "the net may have trained on.");
  } else if (!same_training) {
    run.notes.emplace_back(
        "This is not the data that the run trained on. The curves are the run's own; the test "
        "figures and the samples are this data's.");
  } else if (run.role == Role::holdout) {
    run.notes.emplace_back(
        "The figures below are on the samples that the run held out, which also chose its best epoch.");
  } else if (run.role == Role::validation) {
    run.notes.emplace_back("The figures below are on the validation split, which also chose the best epoch.");
  } else if (run.role == Role::training) {
    run.notes.emplace_back(
        "The data has no test split, so the figures below are on samples that the net trained on.");
  } else if (run.record.train_count > 0 && run.record.test_digest != data.test->digest()) {
    run.notes.emplace_back("This is not the test split that the run had.");
  }
  run.evaluation = evaluate_split(Committee(run.model), data, run.scored(), Device::cpu());
  if (!run.evaluation->beats_guessing()) {
    run.notes.push_back(fmt::format("The model does no better than always answering with the {}.",
                                    run.model.is_regression() ? "mean" : "commonest class"));
  }
}

}  // namespace

std::string_view role_name(Role role) {
  constexpr std::array<std::string_view, 4> names{"Training", "Holdout", "Validation", "Test"};
  return names.at(static_cast<std::size_t>(role));
}

SavedRun SavedRun::read(const fs::path& folder, const DataFlags& data, const DataLoader& load) {
  SavedRun run{.folder = folder,
               .model = Model::load(folder / run_layout::best_model),
               .recipe = Recipe::load(folder / run_layout::recipe),
               .history = Run::read_history(folder)};
  if (!is_finished(run.recipe, run.history)) {
    run.notes.push_back(fmt::format("The run is not finished: {} of {} epochs are saved.", run.history.size(),
                                    run.recipe.epochs));
  }
  const std::optional<RunRecord> saved = RunRecord::load(folder);
  run.record = saved ? *saved : RunRecord::from_checkpoint(folder);
  add_counts(run);

  const RunRecord& record = run.record;
  const DataFlags run_data =
      record.has_command() ? recorded_data(record.arguments) : guessed_data(data, record.train_digest);
  if (record.has_command()) {
    run.command = command_line(record.arguments) + remark_on_preset(record, run.recipe);
  } else {
    run.command =
        fmt::format("{}\n# Rebuilt from recipe.json, since {}. Add --init if the run had it.",
                    command_line(rebuilt_arguments(folder, run.recipe, run_data)),
                    saved ? "the run was started through the library" : "the folder has no run.json");
  }

  run.data = data.source.empty() ? try_run_data(run_data, run, load) : load_run_data(data, run, load);
  if (run.data) add_evaluation(run, data);
  for (std::string& note : run.notes) note = printable(note);
  return run;
}

}  // namespace perceptile::report
