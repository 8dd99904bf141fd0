#include "perceptile/trainer.hpp"

#include <fmt/format.h>

#include <cstdint>
#include <utility>

#include "model/features.hpp"
#include "perceptile/error.hpp"
#include "train/device_split.hpp"
#include "train/trainer_state.hpp"

namespace perceptile {

Trainer::State::State(Recipe settings, Device where) : recipe(std::move(settings)), device(std::move(where)) {
  recipe.validate();
}

EpochLoop& Trainer::State::loop() {
  if (!started)
    throw Error(
        "the trainer has no net yet: train on a data set, or construct it from a model or from sizes");
  return *started;
}

TrainingSplits Trainer::State::load(const Dataset& data) {
  data.validate();
  if (!started) started.emplace(recipe, device, data);
  if (made_from_sizes && loop().pipeline().kind == InputKind::vectors && !data.train.is_table())
    adopt_image_grid(data.train);
  return loop().load_training(data);
}

/// A net of vectors that is given images keeps its weights, and takes the recipe's input mapping.
void Trainer::State::adopt_image_grid(const Split& images) {
  EpochLoop& vectors = loop();
  const int inputs = vectors.network().inputs();
  if (inputs == recipe.input.height * recipe.input.width) {
    EpochLoop on_grid(recipe, device, vectors.pipeline().class_names, InputKind::images);
    on_grid.restore(vectors.state(), vectors.progress());
    vectors = std::move(on_grid);
  } else if (images.height != 1 || images.width != inputs) {
    throw InputMismatch(
        fmt::format("the net takes vectors of {} values, but the data holds pictures of {}x{}", inputs,
                    images.height, images.width));
  }
}

void Trainer::State::fit(const TrainingSplits& splits, const std::function<void(bool)>& after_slice) {
  while (!stop_requested.exchange(false) && !loop().finished()) after_slice(loop().advance(splits));
}

Trainer::Trainer(Recipe recipe, Device device)
    : state_(std::make_unique<State>(std::move(recipe), std::move(device))) {}

Trainer::Trainer(Recipe recipe, Device device, const Model& start)
    : Trainer(std::move(recipe), std::move(device)) {
  state_->started.emplace(state_->recipe, state_->device, start);
}

Trainer::Trainer(Recipe recipe, Device device, int inputs, int classes)
    : Trainer(std::move(recipe), std::move(device)) {
  if (inputs < 1 || classes < 2) {
    throw Error(fmt::format("a net needs at least 1 input and 2 classes, not {} and {}", inputs, classes));
  }
  Recipe for_vectors = state_->recipe;
  for_vectors.input = plain_input(inputs);
  state_->started.emplace(for_vectors, state_->device, numbered_classes(classes), InputKind::vectors);
  state_->made_from_sizes = true;
}

Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

Model Trainer::fit(const Dataset& data, const std::function<void(const EpochStats&)>& after_epoch) {
  state_->fit(state_->load(data), [&](bool epoch_ended) {
    if (epoch_ended && after_epoch) after_epoch(state_->loop().progress().history.back());
  });
  return best_model();
}

void Trainer::request_stop() noexcept { state_->stop_requested = true; }

EpochStats Trainer::train_epoch(const Dataset& data) {
  const TrainingSplits splits = state_->load(data);
  EpochLoop& loop = state_->loop();
  for (bool ended = false; !ended;) ended = loop.advance(splits);
  return loop.progress().history.back();
}

StepStats Trainer::step(std::span<const float> inputs, std::span<const std::int32_t> labels, float rate) {
  return state_->loop().step(inputs, labels, rate);
}

Model Trainer::model() const { return state_->loop().model(Weights::current); }
Model Trainer::best_model() const { return state_->loop().model(Weights::best); }

}  // namespace perceptile
