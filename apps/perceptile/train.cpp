// `train`, for one run and for members.
#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <optional>

#include "commands.hpp"
#include "common/chosen_device.hpp"
#include "common/console.hpp"
#include "progress_display.hpp"
#include "run/ensemble.hpp"
#include "run/metrics.hpp"
#include "run/training_plan.hpp"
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

/// What is read or built once, for any number of runs.
struct TrainInputs {
  TrainingPlan plan;
  Device device;  ///< with the kernels
  std::vector<OutsideKernel> kernels{};
};

TrainInputs load_inputs(const TrainFlags& flags, const Device& device) {
  TrainInputs inputs{
      .plan = plan_training({.recipe = flags.recipe,
                             .run = {.folder = flags.out, .resume = flags.resume, .note = note},
                             .new_head = flags.data.new_head,
                             .names_test = !flags.data.test.empty(),
                             .names_groups = !flags.data.groups.empty() || flags.data.group_column,
                             .has_kernels = !flags.kernels.empty()},
                            [&](const Model* model) { return load_data(flags.data, model); }),
      .device = device};
  inputs.kernels = prepare_kernels(flags.kernels, device);
  for (const OutsideKernel& one : inputs.kernels) inputs.device = inputs.device.with_kernel(one.kernel);
  return inputs;
}

RunOptions run_options(const TrainFlags& flags, const TrainInputs& inputs) {
  RunOptions options{.folder = flags.out,
                     .resume = flags.resume,
                     .log_test = flags.log_test,
                     .arguments = flags.arguments,
                     .note = note};
  for (const OutsideKernel& one : inputs.kernels) options.kernel_digests.push_back(one.source_digest);
  return options;
}

void introduce(const Run& run, const TrainFlags& flags, const TrainInputs& inputs) {
  const auto& [plan, device, kernels] = inputs;
  const auto& [recipes, data, start] = plan;
  const Recipe& recipe = run.recipe();
  if (start && recipe.holdout.count > 0 && !has_held_out(*start, recipe.holdout, data.train)) {
    note(fmt::format(
        "{} did not hold out this fold; if it was trained on this data, the holdout's errors are too low",
        flags.recipe.init));
  }
  say(fmt::format("recipe  {}: {}, {} parameters, {}", recipe.name, name_of(run.network()),
                  run.network().parameter_count(),
                  recipe.online() ? "on-line" : fmt::format("batches of {}", recipe.batch)));
  const std::int64_t held_out = run.holdout_count();
  const char* how = data.train.groups.empty() ? "" : " in whole groups";
  say(fmt::format(
      "data    {}: {}{} to train on, {}{}{} to test", data_label(data.name), run.train_count(),
      data.train.is_table() ? " rows" : " images",
      held_out > 0 ? fmt::format("{} held out{} (fold {}), ", held_out, how, recipe.holdout.fold) : "",
      data.validation ? fmt::format("{} to validate on, ", data.validation->count()) : "",
      data.test ? data.test->count() : 0));
  say(fmt::format("device  {} ({})", device.name(), device.description()));
  say(fmt::format("engine  {}{}", name_of(run.engine()),
                  recipe.engine == Engine::automatic && kernels.empty()
                      ? " (chosen automatically; each epoch names the one that ran it)"
                      : ""));
  for (const OutsideKernel& one : kernels)
    say(fmt::format("kernel  {} ({})", one.kernel.descriptor().name, one.file));
  say(fmt::format("folder  {}", run.folder().string()));
  if (run.epochs_done() > 0)
    say(fmt::format("resuming with {} of {} epochs done", run.history().size(), recipe.epochs));
}

/// Until the run is finished or a signal stops it.
void fit_with_progress(Run& run, const TrainFlags& flags, const TrainInputs& inputs) {
  introduce(run, flags, inputs);
  ProgressDisplay display(run);
  const auto stop_if_signalled = [&] {
    if (stop_signal != 0) run.request_stop();
  };
  stop_if_signalled();
  run.fit({}, [&] {
    display.update();
    stop_if_signalled();
  });
}

Device device_for(const Rank& rank, const std::string& name) {
  const std::optional<Device> gpu = name == "auto" || name == "cuda" ? rank.gpu() : std::nullopt;
  return gpu ? *gpu : chosen_device(name);
}

std::vector<std::string> announce_unfinished(const Members& members, const Rank& rank) {
  std::vector<std::string> unfinished = members.unfinished();
  if (rank.count > 1 && !unfinished.empty()) {
    say(fmt::format("rank {} of {} ends; not finished: {}", rank.index, rank.count,
                    fmt::join(unfinished, ", ")));
    say(fmt::format("if no other rank is training those, repeat with --resume; to train alone, unset {}",
                    rank.source));
  }
  return unfinished;
}

}  // namespace

TrainResult train(const TrainFlags& flags) {
  const Stopwatch wall;
  const TrainInputs inputs = load_inputs(flags, chosen_device(flags.device));
  const auto& [plan, device, kernels] = inputs;
  const auto& [recipes, data, start] = plan;
  const Recipe& recipe = recipes.front();
  const RunOptions options = run_options(flags, inputs);
  stop_on_signals();
  Run run(start ? Trainer(recipe, device, *start) : Trainer(recipe, device), data, options);
  fit_with_progress(run, flags, inputs);
  const std::optional<Evaluation> test = run.finished() ? run.test() : std::nullopt;
  const bool has_result = run.finished() && !run.history().empty();
  const std::optional<Evaluation> scored =
      data.is_regression() || (has_result && !test) ? std::optional(run.validate()) : std::nullopt;
  if (has_result && !(test ? *test : *scored).beats_guessing()) {
    note(
        fmt::format("the net does no better than always guessing {}: check the labels, or try a lower --lr "
                    "or more --epochs",
                    data.is_regression() ? "the mean" : "the commonest class"));
  }
  return {.device = device.name(),
          .engine = busiest_engine(run.history(), run.engine()),
          .kernels = kernels,
          .data = data.name,
          .test_data = flags.data.test.empty() ? data.name : flags.data.test,
          .epochs = static_cast<int>(run.history().size()),
          .train_seconds = train_seconds(run.history()),
          .wall_seconds = wall.seconds(),
          .train_count = run.train_count(),
          .holdout = recipe.holdout,
          .holdout_count = run.holdout_count(),
          .validation_count = run.validation_count(),
          .best = best_epoch(run.history()),
          .scored = scored,
          .test = test,
          .folder = run.folder().string(),
          .model = run.best_model_file().string(),
          .signal = run.finished() ? 0 : stop_signal.load()};
}

MembersResult train_members(const TrainFlags& flags) {
  const Rank rank = Rank::from_environment();
  const TrainInputs inputs = load_inputs(flags, device_for(rank, flags.device));
  const std::vector<Recipe>& recipes = inputs.plan.recipes;
  const Members members(recipes, inputs.device, inputs.plan.data, run_options(flags, inputs), rank,
                        inputs.plan.start);

  MembersResult result;
  result.folder = members.folder().string();
  try {
    members.fit([&](std::size_t member) {
      say(fmt::format("member  {} of {}{}", member + 1, recipes.size(),
                      rank.count > 1 ? fmt::format(", on rank {} of {}", rank.index, rank.count) : ""));
      stop_on_signals();
      Run run = members.open(member);
      fit_with_progress(run, flags, inputs);
      if (!run.finished()) result.signal = stop_signal;
      return run.finished();
    });
  } catch (const Error&) {
    announce_unfinished(members, rank);
    throw;
  }
  result.missing = announce_unfinished(members, rank);
  if (result.missing.empty())
    result.summary = members.summarise(flags.data.test.empty() ? inputs.plan.data.name : flags.data.test);
  result.reports = rank.count == 1 || result.summary.has_value();
  return result;
}

}  // namespace perceptile::app
