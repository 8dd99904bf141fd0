#include "perceptile/trainer.hpp"

#include <fmt/format.h>

#include <atomic>
#include <cstdint>
#include <optional>
#include <utility>

#include "model/features.hpp"
#include "perceptile/error.hpp"
#include "train/device_split.hpp"
#include "train/epoch_loop.hpp"

namespace perceptile {

struct Trainer::State {
  Recipe recipe;
  Device device;
  std::optional<EpochLoop> started;
  std::atomic<bool> stop_requested = false;

  State(Recipe settings, Device where) : recipe(std::move(settings)), device(std::move(where)) {
    recipe.validate();
  }

  EpochLoop& loop() {
    if (!started) {
      throw Error(
          "the trainer has no net yet: train on a data set, or construct it from a model or from sizes");
    }
    return *started;
  }

  TrainingSplits load(const Dataset& data) {
    data.validate();
    if (!started) started.emplace(recipe, device, data);
    return loop().load_training(data);
  }
};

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
  InputMapping& input = state_->recipe.input;
  if (inputs != input.height * input.width) input = plain_input(inputs);
  state_->started.emplace(state_->recipe, state_->device, numbered_classes(classes));
}

Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

Model Trainer::fit(const Dataset& data, const std::function<void(const EpochStats&)>& after_epoch) {
  const TrainingSplits splits = state_->load(data);
  EpochLoop& loop = state_->loop();
  while (!state_->stop_requested.exchange(false) && !loop.finished()) {
    if (loop.advance(splits) && after_epoch) after_epoch(loop.progress().history.back());
  }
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
