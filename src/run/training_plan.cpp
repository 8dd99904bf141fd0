#include "run/training_plan.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <utility>

#include "model/features.hpp"
#include "perceptile/names.hpp"
#include "run/ensemble.hpp"
#include "run/layout.hpp"
#include "train/device_split.hpp"

namespace perceptile {
namespace {

namespace fs = std::filesystem;

/// A run goes on with the columns that it began with, and with its pictures read as they were then.
std::optional<Model> model_to_resume(const RunOptions& run, bool has_start) {
  for (const fs::path& folder : {run.folder, run.folder / run_layout::member(0)}) {
    if (std::error_code absent; !run.resume || !fs::exists(folder / run_layout::best_model, absent)) continue;
    try {
      Model model = Model::load(folder / run_layout::best_model);
      const InputFormat& format = model.format();
      const bool decides = model.input_kind() == InputKind::table
                               ? !has_start
                               : !format.range || (has_start && format.picture_files);
      if (decides) return for_training_data(std::move(model));
    } catch (const Error&) {
      break;  // the run writes its models anew from the checkpoint
    }
  }
  return std::nullopt;
}

Model load_start(const RecipeFlags& flags) {
  const Ensemble ensemble = Ensemble::load({flags.init});
  if (ensemble.files.size() > 1)
    throw Error(fmt::format("--init: {} holds several models; name one", flags.init));
  check_start_layers(flags, ensemble.first());
  return ensemble.first();
}

void check_head(const Model& start, const Dataset& data) {
  require_input_kind(data.train, start);  // a new head would not mend that
  try {
    require_same_task(Pipeline::of(start), data);
    labels_in(start.class_names(), data, data.train);
  } catch (const Error& error) {
    throw Error(fmt::format("{}; --new-head gives the model a last layer for this data", error.what()));
  }
}

void check_engines(const std::vector<Recipe>& recipes) {
  for (const Recipe& recipe : recipes) {
    if (recipe.engine == Engine::automatic || recipe.engine == Engine::step) continue;
    throw Error(fmt::format(
        "--kernel needs the engine 'step', and '{}' has its own fused kernels; choose --engine auto or step",
        name_of(recipe.engine)));
  }
}

}  // namespace

TrainingPlan plan_training(const TrainingRequest& request, const std::function<Dataset(const Model*)>& load) {
  const RecipeFlags& flags = request.recipe;
  std::optional<Dataset> data;
  std::optional<Model> start;
  const auto load_once = [&] {
    if (data) return;
    if (!flags.init.empty()) start = load_start(flags);
    const std::optional<Model> resumed = model_to_resume(request.run, start.has_value());
    const std::optional<Model>& model = resumed ? resumed : start;
    // Pictures that were never framed as the starting model's were must not inherit its framing.
    if (start && resumed && !resumed->framing()) start->set_framing(std::nullopt);
    data = load(model ? &*model : nullptr);
    if (start && request.new_head) start = with_new_head(*start, *data);
    if (start) check_head(*start, *data);
  };
  std::vector<Recipe> recipes =
      resolve_recipes(flags, request.run,
                      {.data = [&]() -> const Dataset& { return load_once(), *data; },
                       .start = [&] { return load_once(), start ? &*start : nullptr; }});
  if (request.has_kernels) check_engines(recipes);
  const bool holds_out = recipes.front().holdout.count > 0;
  if (!holds_out && !flags.holdout && request.names_groups)
    throw Error(
        "--groups and --group-column need --holdout N to keep the groups apart, or --holdout 0 to train on "
        "them all");

  load_once();
  if (holds_out && data->validation)
    throw Error("--validation takes the place of a holdout; give only one of them");
  if (!holds_out) data->train.groups.clear();
  const bool picked_holdout = flags.recipes.empty() && !flags.chooses_holdout();
  if (holds_out && !picked_holdout && !request.names_test) data->test.reset();
  return {std::move(recipes), std::move(*data), std::move(start)};
}

}  // namespace perceptile
