#include "run/recipe_flags.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <string_view>
#include <tuple>

#include "engine/recipe_names.hpp"
#include "model/features.hpp"
#include "perceptile/names.hpp"
#include "run/layout.hpp"
#include "run/run_folder.hpp"
#include "train/initial_net.hpp"
#include "train/recipe_for_data.hpp"
#include "train/recipe_json.hpp"
#include "util/files.hpp"
#include "util/numbers.hpp"

namespace perceptile {
namespace {

namespace fs = std::filesystem;

constexpr int max_members = 10'000;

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

/// "balanced", or "yes=5,maybe=2".
ClassWeights parse_class_weights(std::string_view text) {
  if (text == "balanced" || text == "none") return {.balanced = text == "balanced", .of_class = {}};
  ClassWeights weights;
  for (std::size_t first = 0; first <= text.size();) {
    const std::size_t comma = std::min(text.find(',', first), text.size());
    const std::string_view pair = text.substr(first, comma - first);
    const std::size_t equals = pair.rfind('=');
    if (equals == std::string_view::npos)
      throw Error(fmt::format("--class-weights: '{}' is neither balanced nor CLASS=WEIGHT", pair));
    weights.of_class[std::string(pair.substr(0, equals))] =
        parse_number<double>("--class-weights", pair.substr(equals + 1));
    first = comma + 1;
  }
  return weights;
}

using SampleCount = std::function<std::size_t()>;

/// For comparing recipes whose holdouts do not matter.
std::size_t any_count() { return 1000; }

/// A count, or a share such as "0.2" or "20%".
int parse_holdout(std::string_view text, const SampleCount& samples) {
  const bool percent = text.ends_with('%');
  if (!percent && text.find('.') == std::string_view::npos) return parse_number<int>("--holdout", text);
  const double share = parse_number<double>("--holdout", text.substr(0, text.size() - (percent ? 1 : 0))) /
                       (percent ? 100 : 1);
  if (std::isnan(share) || share < 0 || share >= 1)
    throw Error(fmt::format("--holdout: the share '{}' is not from 0 to below 1", text));
  return share == 0 ? 0 : std::max(static_cast<int>(share * static_cast<double>(samples()) + 1e-6), 1);
}

/// All but the fold, which needs to know the holdout.
Recipe with_flags(Recipe recipe, const RecipeFlags& flags, const SampleCount& samples = any_count) {
  for (const std::string& setting : flags.settings) {
    const std::size_t equals = setting.find('=');
    if (equals == std::string::npos) throw Error(fmt::format("--set: '{}' is not KEY=VALUE", setting));
    naming("--set", [&] { set_key(recipe, setting.substr(0, equals), setting.substr(equals + 1)); });
  }
  if (flags.class_weights) recipe.class_weights = parse_class_weights(*flags.class_weights);
  if (flags.layers) recipe.layers = parse_layers(*flags.layers);
  if (flags.epochs) recipe.epochs = parse_number<int>("--epochs", *flags.epochs);
  if (flags.batch) recipe.batch = parse_number<int>("--batch", *flags.batch);
  if (flags.rate) override_rate(recipe.rate, *flags.rate);
  if (flags.loss) recipe.loss = value_named(loss_names, *flags.loss, "loss");
  if (flags.seed) recipe.seed = parse_number<std::uint64_t>("--seed", *flags.seed);
  if (flags.engine) recipe.engine = value_named(engine_names, *flags.engine, "engine");
  if (flags.holdout) recipe.holdout.count = parse_holdout(*flags.holdout, samples);
  if (flags.holdout && recipe.holdout.count == 0) recipe.holdout = {};
  if (flags.no_deform) recipe.deformation.enabled = false;
  if (flags.no_shuffle) recipe.shuffle = false;
  return recipe;
}

/// No preset sets a seed or a holdout, and members differ in them, so they always come from the flags.
Recipe with_seed_and_holdout_of(const Recipe& source, Recipe recipe) {
  recipe.seed = source.seed;
  recipe.holdout = source.holdout;
  return recipe;
}

/// What the run in `folder` was started with. Without a record, it is taken to be what is typed now.
RecipeFlags recorded_flags(const fs::path& folder, const RecipeFlags& typed) {
  try {
    const std::optional<RunRecord> record = RunRecord::load(folder);
    return record && record->has_command() ? RecipeFlags::recorded(record->arguments) : typed;
  } catch (const Error&) {
    return typed;  // the run writes its record anew, and says so
  }
}

/// For the run in `folder`, a preset's name means what it meant when the run began, and so does the lack of
/// one. Nothing if that run had another recipe.
std::optional<Recipe> preset_as_started(RecipeFlags flags, const std::string& source, const fs::path& folder,
                                        const RunOptions& run) {
  const std::optional<RunIdentity> stored = RunFolder::stored_identity(folder);
  if (!stored) return std::nullopt;
  flags.recipes.assign(source.empty() ? 0 : 1, source);
  const RecipeFlags before = recorded_flags(folder, flags);
  const std::string& name = stored->recipe.name;
  const bool picked = before.recipes.empty();
  const bool same = source.empty() ? picked || (before.recipes == std::vector{name} && name == "quick")
                                   : source == name && (picked || before.recipes == std::vector{name});
  if (!same) return std::nullopt;

  // The stored recipe has the run's flags in it, so one that is left out now would go unnoticed.
  const Recipe preset = is_preset(name) ? Recipe::preset(name) : stored->recipe;
  const Recipe as_before = with_seed_and_holdout_of(preset, with_flags(preset, before));
  const std::string dropped = first_difference(with_flags(as_before, flags), with_flags(preset, flags));
  if (!dropped.empty())
    throw Error(fmt::format("cannot resume {} with other settings: {}", folder.string(), dropped));
  if (const std::string change = preset_change(before, stored->recipe); !change.empty() && run.note)
    run.note(fmt::format("{}; {} keeps its own recipe", change, folder.string()));
  Recipe recipe = with_seed_and_holdout_of(Recipe{}, stored->recipe);
  if (picked && !before.chooses_holdout()) recipe.holdout.count = stored->recipe.holdout.count;
  return recipe;
}

Recipe picked_recipe(const RecipeFlags& flags, const LazyInputs& inputs, const SampleCount& samples) {
  const Engine engine = with_flags({}, flags).engine;
  const Dataset& data = inputs.data();
  const Recipe recipe = with_flags(sized_preset(data, engine), flags, samples);
  recipe.validate();
  if (flags.epochs || flags.sets("epochs"))
    return with_enough_steps(recipe, data.train.count());  // --batch is applied again
  return with_stopping(recipe, data, inputs.start(), !flags.chooses_holdout());
}

/// `source` is a preset, a file, or empty.
Recipe resolve_recipe(const RecipeFlags& flags, const std::string& source, const fs::path& folder,
                      const RunOptions& run, const LazyInputs& inputs) {
  const SampleCount samples = [&] { return inputs.data().train.count(); };
  std::optional<Recipe> base;
  if (run.resume && (source.empty() || is_preset(source)))
    base = preset_as_started(flags, source, folder, run);
  if (!base) base = source.empty() ? picked_recipe(flags, inputs, samples) : load_recipe(source);
  Recipe recipe = with_flags(*base, flags, samples);
  if (flags.fold && recipe.holdout.count == 0) throw Error("--fold needs --holdout");
  if (flags.fold == "each") {  // which is left to the caller
    if (!flags.members) throw Error("--fold each needs --members");
  } else if (flags.fold) {
    recipe.holdout.fold = parse_number<int>("--fold", *flags.fold);
  }
  recipe.validate();
  return recipe;
}

/// The first member of a variant that has begun. It tells all the others what their preset was.
fs::path first_begun(const fs::path& folder, int variant, int variants) {
  const int count = std::min(run_layout::last_member_in(folder), max_members);
  for (int index = variant; index < count; index += variants) {
    if (fs::path member = folder / run_layout::member(index); RunFolder::holds_run(member)) return member;
  }
  return folder / run_layout::member(variant);
}

std::vector<Recipe> member_recipes(const RecipeFlags& flags, const RunOptions& run,
                                   const LazyInputs& inputs) {
  const int variants = std::max(static_cast<int>(flags.recipes.size()), 1);
  std::vector<Recipe> recipes;
  for (int variant = 0; variant < variants; ++variant) {
    const std::string source = flags.recipes.empty() ? "" : flags.recipes[variant];
    recipes.push_back(resolve_recipe(flags, source, first_begun(run.folder, variant, variants), run, inputs));
    if (recipes.back().holdout.count != recipes.front().holdout.count) {
      throw Error(fmt::format("the recipes {} and {} must hold out equally many samples",
                              flags.recipes.front(), source));
    }
  }
  const int count = flags.members ? parse_number<int>("--members", *flags.members) : variants;
  if (count < variants || count > max_members) {
    throw Error(fmt::format("--members must be from {}{} to {}, not {}", variants,
                            variants > 1 ? ", the number of recipes," : "", max_members, count));
  }
  std::vector<Recipe> members;
  for (int i = 0; i < count; ++i) {
    Recipe& member = members.emplace_back(recipes[i % variants]);
    member.seed += i;
    if (flags.fold == "each") member.holdout.fold = i / variants + 1;
  }
  return members;
}

}  // namespace

RecipeFlags RecipeFlags::recorded(const TrainArguments& arguments) {
  return {.recipes = arguments.values("--recipe"),
          .init = arguments.value("--init").value_or(""),
          .layers = arguments.value("--layers"),
          .epochs = arguments.value("--epochs"),
          .batch = arguments.value("--batch"),
          .rate = arguments.value("--lr"),
          .loss = arguments.value("--loss"),
          .seed = arguments.value("--seed"),
          .engine = arguments.value("--engine"),
          .holdout = arguments.value("--holdout"),
          .fold = arguments.value("--fold"),
          .members = arguments.value("--members"),
          .class_weights = arguments.value("--class-weights"),
          .settings = arguments.values("--set"),
          .no_deform = arguments.is_on("--no-deform"),
          .no_shuffle = arguments.is_on("--no-shuffle")};
}

bool RecipeFlags::sets(std::string_view key) const {
  return std::ranges::any_of(settings, [&](std::string_view setting) {
    return setting.substr(0, setting.find_first_of(".=")) == key;
  });
}

bool is_preset(const std::string& name) { return std::ranges::count(Recipe::preset_names(), name) > 0; }

Recipe load_recipe(const std::string& name_or_file) {
  const fs::path file = name_or_file;
  const bool is_path = file.has_parent_path() || file.has_extension() || fs::exists(file);
  // What is neither is most likely a mistyped preset, and `preset` lists the real ones.
  return is_path && !is_preset(name_or_file) ? Recipe::load(file) : Recipe::preset(name_or_file);
}

std::vector<Recipe> resolve_recipes(const RecipeFlags& flags, const RunOptions& run,
                                    const LazyInputs& inputs) {
  if (flags.has_members()) return member_recipes(flags, run, inputs);
  return {resolve_recipe(flags, flags.recipes.empty() ? "" : flags.recipes.front(), run.folder, run, inputs)};
}

std::string preset_change(const RecipeFlags& flags, const Recipe& stored) {
  const bool takes_images = stored_input_kind(stored.input, {}) == InputKind::images;
  if (flags.recipes.empty() && stored.name == "quick" && !takes_images)
    return "the recipe for a table is no longer quick";
  // The other presets that the data picks are sized to it.
  const bool named =
      flags.recipes.empty() ? stored.name == "quick" : flags.recipes == std::vector{stored.name};
  if (!named || !is_preset(stored.name)) return "";
  Recipe today = with_seed_and_holdout_of(stored, with_flags(Recipe::preset(stored.name), flags));
  // A starting model and a table replace some of a preset's settings.
  if (!flags.init.empty())
    std::tie(today.layers, today.activation, today.input) =
        std::tie(stored.layers, stored.activation, stored.input);
  if (!takes_images) today = for_features(today, stored.input.width);
  if (stored.loss == Loss::squared_error)  // and so does a regression
    std::tie(today.loss, today.label_smoothing) = std::tie(stored.loss, stored.label_smoothing);
  const std::string difference = first_difference(stored, today);
  return difference.empty() ? "" : fmt::format("the preset {} has changed: {}", stored.name, difference);
}

void check_start_layers(const RecipeFlags& flags, const Model& start) {
  if (!flags.layers || shaped_like(start, {}).layers == parse_layers(*flags.layers)) return;
  throw Error(fmt::format("--layers {} does not match {}, whose net is {}", *flags.layers, flags.init,
                          name_of(start.network())));
}

}  // namespace perceptile
