#include <algorithm>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <map>
#include <optional>
#include <string_view>
#include <utility>

#include "commands.hpp"
#include "console.hpp"
#include "model/text.hpp"
#include "numbers.hpp"
#include "output.hpp"
#include "outside_kernels.hpp"
#include "perceptile/pictures.hpp"
#include "progress_display.hpp"
#include "run_record.hpp"
#include "train/names.hpp"
#include "train/run.hpp"
#include "train/stopwatch.hpp"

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

/// "1000,500", or "" for no hidden layer.
std::vector<int> parse_layers(std::string_view text) {
  std::vector<int> widths;
  for (std::size_t first = 0; !text.empty() && first <= text.size();) {
    const std::size_t comma = std::min(text.find(',', first), text.size());
    widths.push_back(parse_number<int>("--layers", text.substr(first, comma - first)));
    first = comma + 1;
  }
  return widths;
}

/// "FIRST:LAST" keeps the recipe's decay and warm-up. A single value is constant from the first step on.
void override_rate(Schedule& schedule, std::string_view text) {
  const std::size_t colon = text.find(':');
  schedule.first = parse_number<double>("--lr", text.substr(0, colon));
  if (colon == std::string_view::npos) {
    schedule.last = schedule.first;
    schedule.warmup = 0;
  } else {
    schedule.last = parse_number<double>("--lr", text.substr(colon + 1));
  }
}

Recipe resolve_recipe(const TrainFlags& flags) {
  Recipe recipe = load_recipe(flags.recipe);
  if (flags.layers) recipe.layers = parse_layers(*flags.layers);
  if (flags.epochs) recipe.epochs = parse_number<int>("--epochs", *flags.epochs);
  if (flags.batch) recipe.batch = parse_number<int>("--batch", *flags.batch);
  if (flags.rate) override_rate(recipe.rate, *flags.rate);
  if (flags.loss) recipe.loss = value_named(loss_names, *flags.loss, "loss");
  if (flags.seed) recipe.seed = parse_number<std::uint64_t>("--seed", *flags.seed);
  if (flags.engine) recipe.engine = value_named(engine_names, *flags.engine, "engine");
  if (flags.no_deform) recipe.deformation.enabled = false;
  if (flags.no_shuffle) recipe.shuffle = false;
  recipe.validate();
  if (!flags.kernels.empty() && recipe.engine != Engine::automatic && recipe.engine != Engine::step) {
    throw Error(concat("--kernel needs the engine 'step', and '", name_of(engine_names, recipe.engine),
                       "' has its own fused kernels; choose --engine auto or step"));
  }
  return recipe;
}

EpochLoop make_loop(const TrainFlags& flags, const Recipe& recipe, const Device& device,
                    const Dataset& data) {
  if (flags.init.empty()) return {recipe, device, data};
  EpochLoop loop(recipe, device, Model::load(flags.init));
  if (flags.layers && loop.recipe().layers != recipe.layers) {
    throw Error(concat("--layers ", *flags.layers, " does not match ", flags.init, ", whose net is ",
                       shape_of(loop.network())));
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
  say(concat("recipe  ", recipe.name, ": ", shape_of(loop.network()), ", ", loop.network().parameter_count(),
             " parameters, ", recipe.online() ? "on-line" : concat("batches of ", recipe.batch)));
  say(concat("data    ", data_label(data.name), ": ", data.train.count(),
             data.train.is_table() ? " rows" : " images", " to train on, ",
             data.test ? data.test->count() : 0, " to test"));
  say(concat("device  ", device.name(), " (", device.description(), ")"));
  say(concat("engine  ", name_of(engine_names, loop.engine()),
             recipe.engine == Engine::automatic && kernels.empty()
                 ? " (chosen automatically; each epoch names the one that ran it)"
                 : ""));
  for (const OutsideKernel& one : kernels)
    say(concat("kernel  ", one.kernel.descriptor().name, " (", one.file, ")"));
  say(concat("folder  ", run.folder().path().string()));
  if (const Progress& progress = loop.progress(); progress.epochs() > 0 || progress.position > 0) {
    say(concat("resuming with ", progress.epochs(), " of ", recipe.epochs, " epochs done"));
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
                   .test_digest = data.test ? data.test->digest() : ""};
  try {
    if (run.loop().progress().epochs() > 0)
      record.devices = RunRecord::load(folder).value_or(RunRecord{}).devices;
  } catch (const Error& error) {
    say(concat("note: ", error.what(), "; writing it anew"));
  }
  if (record.devices.empty() || record.devices.back() != device.description())
    record.devices.push_back(device.description());
  record.save(folder);
}

void train_until_stopped(Run& run, const Dataset& data) {
  ProgressDisplay display(run.loop(), std::ssize(data.train.labels));
  try {
    while (!run.loop().finished() && stop_signal == 0) display.update(run.advance());
    run.save();
  } catch (const Diverged& diverged) {
    throw Diverged(concat(diverged.what(), ". The last good checkpoint stays in ",
                          run.folder().path().string(), "; try a lower --lr"));
  }
}

Engine busiest_engine(const EpochLoop& loop) {
  std::map<Engine, int> epochs{{loop.engine(), 0}};
  for (const EpochStats& stats : loop.progress().history) ++epochs[stats.engine];
  return std::ranges::max_element(epochs, {}, [](const auto& entry) { return entry.second; })->first;
}

}  // namespace

TrainResult train(const TrainFlags& flags) {
  const Stopwatch wall;
  const Recipe recipe = resolve_recipe(flags);
  Device device = Device::parse(flags.device);
  const Dataset data = load_data(flags.data);
  const std::vector<OutsideKernel> kernels = prepare_kernels(flags.kernels, device);
  std::vector<std::string> kernel_digests;
  for (const OutsideKernel& one : kernels) {
    device = device.with_kernel(one.kernel);
    kernel_digests.push_back(one.source_digest);
  }
  EpochLoop loop = make_loop(flags, recipe, device, data);
  stop_on_signals();
  Run run(std::move(loop), data, flags.out, flags.resume, framing_of(data.train), std::move(kernel_digests));
  introduce(run, device, data, kernels);
  record_run(run, flags, device, data);
  try {
    train_until_stopped(run, data);
  } catch (const Diverged&) {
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
  result.train_count = data.train.count();
  if (const EpochStats* best = progress.best()) result.best = *best;
  result.folder = run.folder().path().string();
  result.model = run.folder().best_model().string();
  if (run.loop().finished()) {
    result.test = run.test();
  } else {
    result.signal = stop_signal;
  }
  result.wall_seconds = wall.seconds();
  return result;
}

}  // namespace perceptile::app
