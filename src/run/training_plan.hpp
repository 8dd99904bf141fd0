// From the flags of `train` to what its runs are made of.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "run/recipe_flags.hpp"

namespace perceptile {

struct TrainingRequest {
  RecipeFlags recipe;
  RunOptions run;
  bool new_head = false;
  bool names_test = false;  ///< with a holdout of the user's, the test split is kept only if it was asked for
  bool names_groups = false;
  bool has_kernels = false;
};

struct TrainingPlan {
  std::vector<Recipe> recipes;  ///< one, or one for each member
  Dataset data;
  std::optional<Model> start;
};

/// `load` reads the data, for a model if it is given one: the one to start from, or else that of the run to
/// resume, which so keeps its columns.
TrainingPlan plan_training(const TrainingRequest& request, const std::function<Dataset(const Model*)>& load);

}  // namespace perceptile
