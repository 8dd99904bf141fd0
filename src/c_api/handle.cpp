#include "c_api/handle.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <utility>

#include "model/features.hpp"
#include "train/initial_net.hpp"
#include "util/finite.hpp"

namespace perceptile::c_api {
namespace {

bool takes_vectors(const Model& model) { return model.input_kind() != InputKind::images; }

std::span<const float> values_of(const Samples& samples, const Model& model) {
  const auto [values, count, height, width] = samples;
  constexpr std::int64_t max_values = std::numeric_limits<std::ptrdiff_t>::max() / sizeof(float);
  if (count < 0 || height < 1 || width < 1 || count > max_values / height / width) {
    throw Error(fmt::format("there cannot be {} samples of {}x{}", count, height, width));
  }
  if (values == nullptr && count > 0) throw Error("'samples' is null");
  const bool table = model.input_kind() == InputKind::table;
  const auto columns = table ? static_cast<int>(model.features().size()) : model.network().inputs();
  if (takes_vectors(model) && (height != 1 || width != columns))
    throw Error(fmt::format("the net takes vectors of 1x{}, not {}x{}", columns, height, width));
  return {values, static_cast<std::size_t>(count * height * width)};
}

/// With no labels.
Split split_of(const Samples& samples, const Model& model) {
  const std::span<const float> values = values_of(samples, model);
  std::vector<float> copy(values.begin(), values.end());
  const int height = samples.height;
  const int width = samples.width;

  Split split;
  split.height = height;
  split.width = width;
  if (takes_vectors(model)) {
    const bool table = model.input_kind() == InputKind::table;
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

std::span<const std::int32_t> labels_of(const Samples& samples, const std::int32_t* labels, bool regression) {
  if (regression) throw Error("the net is a regression, and has no labels to train on; use perceptile_train");
  if (labels == nullptr && samples.count > 0) throw Error("'labels' is null");
  return {labels, static_cast<std::size_t>(samples.count)};
}

Recipe recipe_to_predict(const Model& model) {
  Recipe recipe;
  recipe.loss = model.network().loss;
  recipe.engine = Engine::step;
  recipe.precision = Precision::fp32;
  return recipe;
}

}  // namespace

Model initial_model(Recipe recipe, int inputs, int classes) {
  if (inputs < 0) throw Error(fmt::format("a net cannot have {} inputs", inputs));
  if (inputs > 0) recipe.input = plain_input(inputs);
  recipe.validate();
  recipe.engine = Engine::automatic;  // the initial weights are the same on every device and engine
  const Model drawn = Net(recipe, Device::cpu(1), recipe.input.height * recipe.input.width, classes).model();
  return {drawn.network(),  {drawn.parameters().begin(), drawn.parameters().end()},
          recipe.input,     drawn.class_names(),
          recipe.to_json(), {},
          drawn.targets()};
}

Handle::Handle(Model model, std::optional<Recipe> recipe, Device device)
    : start_(std::move(model)),
      recipe_(std::move(recipe)),
      device_(std::move(device)),
      class_names_(start_.class_names()) {
  if (recipe_ && takes_vectors(start_)) recipe_->deformation.enabled = false;
}

Handle::Handle(Net net) : Handle(net.model(), net.recipe(), net.device()) { net_ = std::move(net); }

Net& Handle::made_net() const {
  if (!net_) net_ = recipe_ ? Net(start_, device_, *recipe_) : Net(start_, device_);
  predictor_.reset();
  return *net_;
}

std::span<const float> Handle::inputs_of(const Samples& samples, std::vector<float>& storage) const {
  if (start_.input_kind() == InputKind::vectors) return values_of(samples, start_);
  return storage = start_.inputs_for(split_of(samples, start_));
}

StepStats Handle::step(const Samples& samples, const std::int32_t* labels, float rate) {
  std::vector<float> storage;
  const std::span<const float> inputs = inputs_of(samples, storage);
  net().take_stats();  // of earlier calls
  net().train(on_host(inputs.data(), samples.count, network().inputs()),
              on_host(labels_of(samples, labels, is_regression()).data(), samples.count), rate);
  return net().take_stats();
}

void Handle::fit(const Samples& samples, const std::int32_t* labels,
                 const std::function<bool(const EpochStats&)>& after_epoch) {
  if (net_ && net_->was_captured())
    throw Error("a fit makes the net anew, and a CUDA graph has captured this one; fit before capturing");
  Dataset data;
  data.name = "the samples";
  data.class_names = class_names_;
  data.train = split_of(samples, start_);
  const std::span<const std::int32_t> checked = labels_of(samples, labels, is_regression());
  data.train.labels.assign(checked.begin(), checked.end());

  const Model now = model();
  Recipe recipe = shaped_like(now, recipe_ ? *recipe_ : stored_recipe(now));
  if (takes_vectors(now)) recipe.deformation.enabled = false;
  // A trainer that starts afresh standardises the vectors. A net that has learnt from them as they are keeps
  // to that.
  Trainer trainer = is_untrained(now) ? Trainer(recipe, device_) : Trainer(recipe, device_, now);
  start_ = trainer.fit(data, [&](const EpochStats& stats) {
    if (!after_epoch(stats)) trainer.request_stop();
  });
  net_.reset();
  predictor_.reset();
}

void Handle::write_inputs(const Samples& samples, float* inputs) const {
  std::vector<float> storage;
  std::ranges::copy(inputs_of(samples, storage), inputs);
}

void Handle::score(const Samples& samples, float* scores) const {
  std::vector<float> storage;
  const std::span<const float> inputs = inputs_of(samples, storage);
  const std::span<float> outputs(scores, samples.count * network().classes());
  std::unique_lock lock(mutex_);
  if (device_.is_cuda() && !net_ && !predictor_)
    predictor_.emplace(start_, device_, recipe_to_predict(start_));
  const std::optional<Net>& made = net_ ? net_ : predictor_;
  const Net* net = made ? &*made : nullptr;
  if (!device_.is_cuda()) lock.unlock();
  if (net != nullptr) {
    net->predict_fp32(on_host(inputs.data(), samples.count, network().inputs()),
                      on_host(scores, samples.count, network().classes()));
  } else {
    std::ranges::copy(start_.scores(inputs), scores);
  }
  if (start_.is_regression()) std::ranges::copy(unscaled_targets(outputs, start_.targets()), scores);
}

void Handle::read_net(const std::function<void(const Net&)>& use) const {
  std::unique_lock lock(mutex_);
  const Net& net = made_net();
  if (!device_.is_cuda()) lock.unlock();
  use(net);
}

Model Handle::model() const {
  const std::scoped_lock lock(mutex_);
  return net_ ? net_->model() : start_;
}

bool Handle::is_regression() const {
  const std::scoped_lock lock(mutex_);
  return (net_ ? net_->network() : network()).task == Task::regress;
}

}  // namespace perceptile::c_api
