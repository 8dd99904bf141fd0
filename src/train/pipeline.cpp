#include "train/pipeline.hpp"

#include <algorithm>
#include <utility>

#include "model/features.hpp"
#include "perceptile/trainer.hpp"
#include "train/holdout.hpp"
#include "train/initial_net.hpp"

namespace perceptile {

Pipeline Pipeline::of(const Dataset& data, const Holdout& holdout) {
  if (holdout.count > 0 && (data.train.is_table() || data.is_regression()))
    return of(hold_out(data, holdout), {});
  return {.class_names = data.is_regression() ? data.target_names : data.class_names,
          .kind = data.train.is_table() ? InputKind::table : InputKind::images,
          .features = measure_features(data.train),
          .targets = measure_targets(data.train, data.target_names)};
}

Pipeline Pipeline::of(const Model& model) {
  return {model.class_names(), model.input_kind(), model.features(), model.targets(), model.format()};
}

void Pipeline::adopt(const InputFormat& files) {
  if (files == InputFormat{}) return;
  const std::optional<Framing> learnt = format.framing;
  format = files;
  if (learnt) format.framing = learnt;
}

void Pipeline::regress_unscaled() {
  for (const std::string& name : class_names) targets.push_back({.name = name});
}

Recipe Pipeline::adapted(Recipe recipe) const {
  if (!targets.empty()) {
    if (recipe.class_weights.any()) throw Error("'class_weights' needs classes, and this is a regression");
    if (recipe.loss == Loss::cross_entropy) recipe.loss = Loss::squared_error;
    recipe.label_smoothing = 0;
  }
  return for_features(std::move(recipe), input_count(features));
}

Network Pipeline::network(const Recipe& recipe) const {
  Network network = network_of(recipe, static_cast<int>(class_names.size()));
  network.task = targets.empty() ? Task::classify : Task::regress;
  return network;
}

Model Pipeline::model(const Recipe& recipe, std::vector<float> parameters) const {
  Model model(network(recipe), std::move(parameters), recipe.input, class_names, recipe.to_json(), features,
              targets);
  model.set_format(format);
  model.set_groups_digest(groups_digest);
  return model;
}

Model with_new_head(const Model& model, const Dataset& data, std::uint64_t seed) {
  data.validate();
  Pipeline pipeline = Pipeline::of(model);
  pipeline.class_names = data.is_regression() ? data.target_names : data.class_names;
  pipeline.targets = measure_targets(data.train, data.target_names);
  Recipe recipe = shaped_like(model, {});
  recipe.loss =
      is_robust(model.network().loss) && !data.is_regression() ? Loss::cross_entropy : model.network().loss;
  recipe = pipeline.adapted(recipe);

  const Network network = pipeline.network(recipe);
  std::vector<float> parameters = initial_weights(network, {.kind = Initialization::Kind::fan_in}, seed);
  std::ranges::copy(model.parameters().first(network.weight_offset(network.layers() - 1)),
                    parameters.begin());
  return pipeline.model(recipe, std::move(parameters));
}

}  // namespace perceptile
