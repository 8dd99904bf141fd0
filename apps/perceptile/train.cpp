#include "train.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <map>
#include <optional>
#include <utility>

#include "common/chosen_device.hpp"
#include "common/console.hpp"
#include "engine/abi/launcher.hpp"
#include "engine/recipe_names.hpp"
#include "output.hpp"
#include "outside_kernels.hpp"
#include "perceptile/pictures.hpp"
#include "progress_display.hpp"
#include "run/run.hpp"
#include "run_record.hpp"
#include "train/holdout.hpp"
#include "util/stopwatch.hpp"

namespace perceptile::app {
namespace {

/// Atomic because any thread may take the signal.
std::atomic<int> stop_signal = 0;

void stop_on_signals() {
  struct sigaction action{};
  action.sa_handler = [](int signal) { stop_signal = signal; };
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  // Ctrl-C also ends a `tee` that reads the log, and the next line must not kill the run before it has saved.
  action.sa_handler = SIG_IGN;
  sigaction(SIGPIPE, &action, nullptr);
}

/// A model from elsewhere may have no recipe that can be read.
bool has_held_out(const Model& model, const Holdout& holdout, const Split& split) try {
  return Recipe::from_json(model.recipe_json()).holdout == holdout &&
         model.groups_digest() == groups_digest(split);
} catch (const Error&) {
  return false;
}

EpochLoop make_loop(const TrainFlags& flags, const Recipe& recipe, const TrainInputs& inputs) {
  Device device = inputs.device;
  for (const OutsideKernel& one : inputs.kernels) device = device.with_kernel(one.kernel);
  if (!inputs.start) return {recipe, device, inputs.data};
  EpochLoop loop(recipe, device, *inputs.start);
  if (flags.layers && loop.recipe().layers != recipe.layers) {
    throw Error(fmt::format("--layers {} does not match {}, whose net is {}", *flags.layers, flags.init,
                            shape_of(loop.network())));
  }
  if (recipe.holdout.count > 0 && !has_held_out(*inputs.start, recipe.holdout, inputs.data.train)) {
    say(
        fmt::format("note: {} did not hold out this fold; if it was trained on this data, the holdout's "
                    "errors are too low",
                    flags.init));
  }
  return loop;
}

/// Nothing for a table, or for images too long for a picture to be framed like them.
std::optional<Framing> framing_of(const Split& split) {
  if (split.is_table() || std::max(split.height, split.width) > Framing::longest_side) return std::nullopt;
  return Framing::of(split);
}

void introduce(const Run& run, const Device& device, const Dataset& data,
               const std::vector<OutsideKernel>& kernels) {
  const EpochLoop& loop = run.loop();
  const Recipe& recipe = loop.recipe();
  say(fmt::format("recipe  {}: {}, {} parameters, {}", recipe.name, shape_of(loop.network()),
                  loop.network().parameter_count(),
                  recipe.online() ? "on-line" : fmt::format("batches of {}", recipe.batch)));
  const std::int64_t held_out = run.splits().holdout_count();
  const char* how = data.train.groups.empty() ? "" : " in whole groups";
  say(fmt::format(
      "data    {}: {}{} to train on, {}{} to test", data_label(data.name), run.splits().train.count(),
      data.train.is_table() ? " rows" : " images",
      held_out > 0 ? fmt::format("{} held out{} (fold {}), ", held_out, how, recipe.holdout.fold) : "",
      data.test ? data.test->count() : 0));
  say(fmt::format("device  {} ({})", device.name(), device.description()));
  say(fmt::format("engine  {}{}", name_of(engine_names, loop.engine()),
                  recipe.engine == Engine::automatic && kernels.empty()
                      ? " (chosen automatically; each epoch names the one that ran it)"
                      : ""));
  for (const OutsideKernel& one : kernels)
    say(fmt::format("kernel  {} ({})", one.kernel.descriptor().name, one.file));
  say(fmt::format("folder  {}", run.folder().path().string()));
  if (const Progress& progress = loop.progress(); progress.epochs() > 0 || progress.position > 0) {
    say(fmt::format("resuming with {} of {} epochs done", progress.epochs(), recipe.epochs));
  }
}

/// A run that had finished before this command keeps its record, or its lack of one.
void record_run(const Run& run, const TrainFlags& flags, const Device& device, const Dataset& data) {
  if (run.loop().finished() && run.loop().progress().epochs() > 0) return;
  const std::filesystem::path& folder = run.folder().path();
  std::error_code deleted;
  RunRecord record{.arguments = flags.arguments,
                   .directory = std::filesystem::current_path(deleted).string(),
                   .devices = {},
                   .train_count = data.train.count(),
                   .train_digest = data.train.digest(),
                   .test_digest = data.test ? data.test->digest() : "",
                   .groups_digest = run.loop().groups_digest(),
                   .holdout_count = static_cast<std::size_t>(run.splits().holdout_count())};
  try {
    if (run.loop().progress().epochs() > 0)
      record.devices = RunRecord::load(folder).value_or(RunRecord{}).devices;
  } catch (const Error& error) {
    say(fmt::format("note: {}; writing it anew", error.what()));
  }
  if (record.devices.empty() || record.devices.back() != device.description())
    record.devices.push_back(device.description());
  record.save(folder);
}

void train_until_stopped(Run& run) {
  ProgressDisplay display(run.loop(), run.splits());
  try {
    while (!run.loop().finished() && stop_signal == 0) display.update(run.advance());
    run.save();
  } catch (const Diverged& diverged) {
    throw Diverged(fmt::format("{}. The last good checkpoint stays in {}; try a lower --lr", diverged.what(),
                               run.folder().path().string()));
  }
}

Engine busiest_engine(const EpochLoop& loop) {
  std::map<Engine, int> epochs{{loop.engine(), 0}};
  for (const EpochStats& stats : loop.progress().history) ++epochs[stats.engine];
  return std::ranges::max_element(epochs, {}, [](const auto& entry) { return entry.second; })->first;
}

}  // namespace

TrainInputs load_train_inputs(const TrainFlags& flags, const Device& device, const Holdout& holdout) {
  if (holdout.count == 0 && !flags.holdout && (!flags.data.groups.empty() || flags.data.group_column)) {
    throw Error(
        fmt::format("{} needs --holdout N to keep the groups apart, or --holdout 0 to train on them all",
                    flags.data.groups.empty() ? "--group-column" : "--groups"));
  }
  TrainInputs inputs{.device = device, .data = load_data(flags.data), .kernels = {}, .start = {}};
  if (holdout.count == 0) inputs.data.train.groups.clear();
  if (holdout.count > 0 && flags.data.test.empty()) inputs.data.test.reset();
  if (!flags.init.empty()) inputs.start = Model::load(flags.init);
  inputs.kernels = prepare_kernels(flags.kernels, device);
  return inputs;
}

TrainResult train_run(const TrainFlags& flags, const Recipe& recipe, const TrainInputs& inputs,
                      const std::function<void()>& before_training) {
  const auto& [device, data, kernels, start] = inputs;
  RunOptions options{.resume = flags.resume, .log_test = flags.log_test, .framing = framing_of(data.train)};
  for (const OutsideKernel& one : kernels) options.kernels.push_back(one.source_digest);
  EpochLoop loop = make_loop(flags, recipe, inputs);
  stop_on_signals();
  std::error_code ignored;
  const bool folder_was_there = std::filesystem::exists(flags.out, ignored);
  Run run(std::move(loop), data, flags.out, std::move(options));
  if (before_training && !run.loop().finished()) before_training();
  introduce(run, device, data, kernels);
  record_run(run, flags, device, data);
  try {
    train_until_stopped(run);
  } catch (const Diverged&) {
    throw;
  } catch (const abi::IdleKernel&) {
    // Only the first step can find this. A run that has learnt nothing would just be in the next one's way.
    if (run.loop().progress().epochs() > 0 || run.loop().progress().position > 0) throw;
    std::filesystem::remove(RunRecord::file_in(run.folder().path()));
    run.discard();
    if (!folder_was_there) std::filesystem::remove(run.folder().path(), ignored);
    throw;
  } catch (const Error&) {
    // Not even the first checkpoint could be written, so there is no run to have a record of.
    const std::filesystem::path& folder = run.folder().path();
    if (!std::filesystem::exists(folder / "state.safetensors"))
      std::filesystem::remove(RunRecord::file_in(folder));
    throw;
  }

  const Progress& progress = run.loop().progress();
  TrainResult result;
  result.device = device.name();
  result.engine = busiest_engine(run.loop());
  result.kernels = kernels;
  result.data = data.name;
  result.test_data = flags.data.test.empty() ? data.name : flags.data.test;
  result.epochs = progress.epochs();
  for (const EpochStats& stats : progress.history) result.train_seconds += stats.train_seconds;
  result.train_count = run.splits().train.count();
  result.holdout = recipe.holdout;
  result.holdout_count = run.splits().holdout_count();
  if (const EpochStats* best = progress.best()) result.best = *best;
  result.folder = run.folder().path().string();
  result.model = run.folder().best_model().string();
  if (run.loop().finished()) {
    result.test = run.test();
  } else {
    result.signal = stop_signal;
  }
  return result;
}

TrainResult train(const TrainFlags& flags) {
  const Stopwatch wall;
  const Recipe recipe = resolve_recipe(flags, flags.recipes.front(), flags.out);
  if (last_member_in(flags.out) > 0)
    throw Error(
        fmt::format("{} holds members; continue them with --members, or choose another folder", flags.out));
  TrainResult result =
      train_run(flags, recipe, load_train_inputs(flags, chosen_device(flags.device), recipe.holdout));
  result.wall_seconds = wall.seconds();
  return result;
}

}  // namespace perceptile::app
