// From the settings of `train`, as they are typed now or were recorded in run.json, to recipes.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "perceptile/run.hpp"
#include "run/record.hpp"

namespace perceptile {

/// The settings are kept as typed, so that they are all parsed, and refused, in one way.
struct RecipeFlags {
  std::vector<std::string> recipes{};  ///< presets or files; with none, the data picks one
  std::string init{};                  ///< the model to start from
  std::optional<std::string> layers{}, epochs{}, batch{}, rate{}, loss{}, seed{}, engine{}, holdout{}, fold{},
      members{}, class_weights{};
  std::vector<std::string> settings{};  ///< each as KEY=VALUE
  bool no_deform = false;
  bool no_shuffle = false;

  static RecipeFlags recorded(const TrainArguments& arguments);

  /// Whether `settings` has that key, or one in the group of that name.
  [[nodiscard]] bool sets(std::string_view key) const;
  [[nodiscard]] bool chooses_holdout() const { return holdout || sets("holdout"); }
  [[nodiscard]] bool has_members() const { return members || recipes.size() > 1; }
};

bool is_preset(const std::string& name);
/// A preset by its name, or else a file.
Recipe load_recipe(const std::string& name_or_file);

/// What a run is trained on. Each is loaded when it is first asked for, so that a mistyped flag costs no
/// wait.
struct LazyInputs {
  std::function<const Dataset&()> data;
  std::function<const Model*()> start;  ///< gives null if there is none
};

/// One recipe, or one for each member: they take the flags' recipes in turn, and each has the next seed. When
/// `run` is resumed, a preset stands for the recipe that it gave that run, even if it has changed since.
std::vector<Recipe> resolve_recipes(const RecipeFlags& flags, const RunOptions& run,
                                    const LazyInputs& inputs);

/// Says how the preset of a run that was started with `flags` has changed since. Empty if it has not, or if
/// the run had none.
std::string preset_change(const RecipeFlags& flags, const Recipe& stored);

/// Throws an Error if the flags ask for other layers than `start` has, which is the model of `flags.init`.
void check_start_layers(const RecipeFlags& flags, const Model& start);

}  // namespace perceptile
