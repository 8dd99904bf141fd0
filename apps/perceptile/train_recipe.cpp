// From the flags of `train` to a recipe.
#include <algorithm>
#include <string_view>

#include "model/text.hpp"
#include "numbers.hpp"
#include "train.hpp"
#include "train/names.hpp"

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

}  // namespace

Recipe resolve_recipe(const TrainFlags& flags, const std::string& name_or_file) {
  Recipe recipe = load_recipe(name_or_file);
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
  recipe.validate();
  if (!flags.kernels.empty() && recipe.engine != Engine::automatic && recipe.engine != Engine::step) {
    throw Error(concat("--kernel needs the engine 'step', and '", name_of(engine_names, recipe.engine),
                       "' has its own fused kernels; choose --engine auto or step"));
  }
  return recipe;
}

}  // namespace perceptile::app
