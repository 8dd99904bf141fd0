#include "c_api/net.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <utility>

#include "model/features.hpp"
#include "train/evaluation.hpp"

namespace perceptile::c_api {
namespace {

bool takes_vectors(const Model& model) { return model.input_kind() != InputKind::images; }

/// With no labels.
Split split_of(const Samples& samples, const Model& model) {
  const auto [values, count, height, width] = samples;
  constexpr std::int64_t max_values = std::numeric_limits<std::ptrdiff_t>::max() / sizeof(float);
  if (count < 0 || height < 1 || width < 1 || count > max_values / height / width) {
    throw Error(fmt::format("there cannot be {} samples of {}x{}", count, height, width));
  }
  if (values == nullptr && count > 0) throw Error("'samples' is null");
  std::vector<float> copy(values, values + count * height * width);

  Split split;
  split.height = height;
  split.width = width;
  if (takes_vectors(model)) {
    const bool table = model.input_kind() == InputKind::table;
    const auto columns = table ? static_cast<int>(model.features().size()) : model.network().inputs();
    if (height != 1 || width != columns)
      throw Error(fmt::format("the net takes vectors of 1x{}, not {}x{}", columns, height, width));
    // In a table, NaN is a gap.
    if (table ? std::ranges::any_of(copy, [](float cell) { return std::isinf(cell); }) : !all_finite(copy))
      throw Error("an input is not finite");
    split.feature_names.resize(width);
  } else {
    const auto is_line = [](const auto& image) { return image.height == 1 || image.width == 1; };
    if (is_line(split) && !is_line(model.input()) && !(model.framing() && is_line(*model.framing()))) {
      throw Error(
          fmt::format("the net takes images, not vectors of {}x{}: give the height and the width that they "
                      "had before they were flattened",
                      height, width));
    }
    const auto stray = std::ranges::find_if_not(copy, [](float pixel) { return pixel >= 0 && pixel <= 1; });
    if (stray != copy.end()) throw Error(fmt::format("pixels run from 0 to 1, but one is {:g}", *stray));
  }
  split.pixels = std::move(copy);
  return split;
}

Split split_of(const Samples& samples, const std::int32_t* labels, const Model& model) {
  if (model.is_regression()) throw Error("the net is a regression, and has no labels to train on");
  Split split = split_of(samples, model);
  if (labels == nullptr && samples.count > 0) throw Error("'labels' is null");
  split.labels.assign(labels, labels + samples.count);
  return split;
}

Recipe stored_recipe(const Model& model) {
  if (!model.recipe_json().empty()) return Recipe::from_json(model.recipe_json());
  Recipe recipe;
  recipe.loss = model.network().loss;
  return recipe;
}

}  // namespace

Model initial_model(Recipe recipe, int inputs, int classes) {
  if (inputs < 0) throw Error(fmt::format("a net cannot have {} inputs", inputs));
  if (inputs > 0) recipe.input = plain_input(inputs);
  recipe.validate();
  recipe.engine = Engine::automatic;  // the initial weights are the same on every device and engine
  const Model drawn =
      Trainer(recipe, Device::cpu(1), recipe.input.height * recipe.input.width, classes).model();
  return {drawn.network(),
          {drawn.parameters().begin(), drawn.parameters().end()},
          recipe.input,
          drawn.class_names(),
          recipe.to_json()};
}

Net::Net(Model model, std::optional<Recipe> recipe, Device device)
    : recipe_(std::move(recipe)),
      device_(std::move(device)),
      class_names_(model.class_names()),
      model_(std::move(model)) {}

StepStats Net::step(const Samples& samples, const std::int32_t* labels, float rate) {
  const Split split = split_of(samples, labels, model_);
  const std::vector<float> inputs = model_.inputs_for(split);
  if (!stepper_) stepper_ = new_trainer();
  model_is_behind_ = true;
  return stepper_->step(inputs, split.labels, rate);
}

void Net::fit(const Samples& samples, const std::int32_t* labels,
              const std::function<bool(const EpochStats&)>& after_epoch) {
  Dataset data;
  data.name = "the samples";
  data.class_names = class_names_;
  data.train = split_of(samples, labels, model_);
  Trainer trainer = new_trainer();
  model_ = trainer.fit(data, [&](const EpochStats& stats) {
    if (!after_epoch(stats)) trainer.request_stop();
  });
  stepper_.reset();
}

std::vector<float> Net::scores(const Samples& samples) const {
  const Model& newest = model();
  const std::vector<float> inputs = newest.inputs_for(split_of(samples, newest));
  if (!newest.is_regression()) return newest.scores(inputs);
  const std::vector<double> values = newest.values(inputs);
  return {values.begin(), values.end()};
}

const Model& Net::model() const {
  const std::scoped_lock lock(mutex_);
  if (model_is_behind_) model_ = stepper_->model();
  model_is_behind_ = false;
  return model_;
}

Trainer Net::new_trainer() const {
  const Model& start = model();
  Recipe recipe = recipe_ ? *recipe_ : stored_recipe(start);
  if (takes_vectors(start)) recipe.deformation.enabled = false;
  return {std::move(recipe), device_, start};
}

}  // namespace perceptile::c_api
