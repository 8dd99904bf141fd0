// From the flags of `train` to a recipe.
#include <fmt/format.h>

#include <algorithm>
#include <string_view>
#include <tuple>

#include "common/console.hpp"
#include "engine/recipe_names.hpp"
#include "model/features.hpp"
#include "numbers.hpp"
#include "run/run_folder.hpp"
#include "run_record.hpp"
#include "train.hpp"
#include "train/initial_net.hpp"
#include "train/recipe_json.hpp"

namespace perceptile::app {
namespace {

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

Recipe with_flags(Recipe recipe, const TrainFlags& flags) {
  if (flags.layers) recipe.layers = parse_layers(*flags.layers);
  if (flags.epochs) recipe.epochs = parse_number<int>("--epochs", *flags.epochs);
  if (flags.batch) recipe.batch = parse_number<int>("--batch", *flags.batch);
  if (flags.rate) override_rate(recipe.rate, *flags.rate);
  if (flags.loss) recipe.loss = value_named(loss_names, *flags.loss, "loss");
  if (flags.seed) recipe.seed = parse_number<std::uint64_t>("--seed", *flags.seed);
  if (flags.engine) recipe.engine = value_named(engine_names, *flags.engine, "engine");
  if (flags.holdout) recipe.holdout.count = parse_number<int>("--holdout", *flags.holdout);
  if (flags.holdout && recipe.holdout.count == 0) recipe.holdout = {};
  if (flags.fold && recipe.holdout.count == 0) throw Error("--fold needs --holdout");
  if (flags.fold == "each") {
    if (!flags.members) throw Error("--fold each needs --members");
  } else if (flags.fold) {
    recipe.holdout.fold = parse_number<int>("--fold", *flags.fold);
  }
  if (flags.no_deform) recipe.deformation.enabled = false;
  if (flags.no_shuffle) recipe.shuffle = false;
  return recipe;
}

/// No preset sets a seed or a holdout, and members differ in them, so they are the command's own affair.
Recipe with_seed_and_holdout_of(const Recipe& source, Recipe recipe) {
  recipe.seed = source.seed;
  recipe.holdout = source.holdout;
  return recipe;
}

/// What the run in `folder` was started with. Without a record, it is taken to be what is typed now.
TrainFlags recorded_flags(const std::filesystem::path& folder, TrainFlags typed, const std::string& preset) {
  typed.recipes = {preset};
  try {
    const std::optional<RunRecord> record = RunRecord::load(folder);
    return record ? train_flags_of(record->arguments) : typed;
  } catch (const Error&) {
    return typed;  // the run writes its record anew, and says so
  }
}

/// For the run in `folder`, a preset's name means what it meant when the run began.
Recipe preset_as_started(const TrainFlags& flags, const std::string& name,
                         const std::filesystem::path& folder) {
  Recipe preset = Recipe::preset(name);
  const std::optional<Recipe> stored = RunFolder::stored_recipe(folder);
  const TrainFlags before = recorded_flags(folder, flags, name);
  if (!stored || stored->name != name || before.recipes != std::vector{name}) return preset;

  // The stored recipe has the run's flags in it, so one that is left out now would go unnoticed.
  const Recipe as_before = with_seed_and_holdout_of(preset, with_flags(preset, before));
  const std::string dropped = first_difference(with_flags(as_before, flags), with_flags(preset, flags));
  if (!dropped.empty())
    throw Error(fmt::format("cannot resume {} with other settings: {}", folder.string(), dropped));
  if (const std::string change = preset_change(before, *stored); !change.empty())
    say(fmt::format("note: {}; {} keeps its own recipe", change, folder.string()));
  return with_seed_and_holdout_of(preset, *stored);
}

}  // namespace

std::string preset_change(const TrainFlags& flags, const Recipe& stored) {
  if (flags.recipes != std::vector{stored.name} || !is_preset(stored.name)) return "";
  Recipe today = with_seed_and_holdout_of(stored, with_flags(Recipe::preset(stored.name), flags));
  // A starting model and a table replace some of a preset's settings.
  if (!flags.init.empty())
    std::tie(today.layers, today.activation, today.input) =
        std::tie(stored.layers, stored.activation, stored.input);
  if (stored.input == plain_input(stored.input.width)) today = for_features(today, stored.input.width);
  const std::string difference = first_difference(stored, today);
  return difference.empty() ? "" : fmt::format("the preset {} has changed: {}", stored.name, difference);
}

Recipe resolve_recipe(const TrainFlags& flags, const std::string& name_or_file,
                      const std::filesystem::path& run) {
  const bool resumes_preset = flags.resume && is_preset(name_or_file);
  Recipe recipe = with_flags(
      resumes_preset ? preset_as_started(flags, name_or_file, run) : load_recipe(name_or_file), flags);
  recipe.validate();
  if (!flags.kernels.empty() && recipe.engine != Engine::automatic && recipe.engine != Engine::step) {
    throw Error(fmt::format(
        "--kernel needs the engine 'step', and '{}' has its own fused kernels; choose --engine auto or step",
        name_of(engine_names, recipe.engine)));
  }
  return recipe;
}

}  // namespace perceptile::app
