#include "train/epoch_loop.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "engine/backend.hpp"
#include "model/features.hpp"
#include "perceptile/error.hpp"
#include "reference/portable.hpp"
#include "train/ensemble_scores.hpp"
#include "train/evaluation.hpp"
#include "train/holdout.hpp"
#include "train/initial_net.hpp"
#include "train/schedule.hpp"
#include "util/crc32.hpp"
#include "util/stopwatch.hpp"

namespace perceptile {
namespace {

Recipe validated(Recipe recipe) {
  recipe.validate();
  return recipe;
}

std::string digest(std::span<const float> weights) {
  Crc32 checksum;
  checksum.add(weights);
  return checksum.hex();
}

/// A CPU's epoch can take minutes, so it is cut up to show progress and to stop in time. The cuts lie at
/// fixed positions, because a block of `sweep` ends at one and so they shape the result. A GPU takes an epoch
/// whole.
std::int64_t slice_length(const Recipe& recipe, const Device& device) {
  constexpr std::int64_t cpu_slice = 512;
  return device.is_cuda() ? std::numeric_limits<std::int64_t>::max()
                          : round_up<std::int64_t>(cpu_slice, recipe.batch);
}

void add(PassTotals& sum, const PassTotals& part) {
  sum.loss += part.loss;
  sum.errors += part.errors;
  sum.engine = part.engine;
  sum.swept_samples += part.swept_samples;
  sum.blocks += part.blocks;
  sum.sweeps += part.sweeps;
}

double mean(auto sum, std::int64_t count) {
  return count == 0 ? 0 : static_cast<double>(sum) / static_cast<double>(count);
}

/// The means and deviations of a table's columns, measured without the held-out rows.
std::vector<Feature> trained_features(const Dataset& data, const Holdout& holdout) {
  if (!data.train.is_table() || holdout.count == 0) return measure_features(data.train);
  return measure_features(hold_out(data, holdout).train);
}

}  // namespace

int averaged_epochs(const Recipe& recipe, int epochs) {
  if (recipe.weight_averaging == 0 || epochs == 0) return 0;
  const int in_all = std::max(static_cast<int>(std::lround(recipe.weight_averaging * recipe.epochs)), 1);
  return std::max(epochs - (recipe.epochs - in_all), 0);
}

std::optional<EpochStats> best_epoch(std::span<const EpochStats> history) {
  const auto latest =
      std::find_if(history.rbegin(), history.rend(), [](const auto& row) { return row.best; });
  return latest == history.rend() ? std::nullopt : std::optional(*latest);
}

EpochLoop::EpochLoop(const Recipe& recipe, const Device& device, const Dataset& data)
    : EpochLoop(recipe, device, data.class_names,
                data.train.is_table() ? InputKind::table : InputKind::images,
                trained_features(data, validated(recipe).holdout), {}) {}

EpochLoop::EpochLoop(const Recipe& recipe, const Device& device, const std::vector<std::string>& class_names,
                     InputKind kind)
    : EpochLoop(recipe, device, class_names, kind, {}, {}) {}

EpochLoop::EpochLoop(const Recipe& recipe, const Device& device, const Model& start)
    : EpochLoop(shaped_like(start, recipe), device, start.class_names(), start.input_kind(), start.features(),
                start.parameters()) {
  start_framing_ = start.framing();
}

EpochLoop::EpochLoop(Recipe recipe, const Device& device, std::vector<std::string> class_names,
                     InputKind kind, std::vector<Feature> features, std::span<const float> start)
    : recipe_(validated(for_features(std::move(recipe), features.size()))),
      class_names_(std::move(class_names)),
      input_kind_(kind),
      features_(std::move(features)),
      start_digest_(start.empty() ? "" : digest(start)),
      network_(network_of(recipe_, static_cast<int>(class_names_.size()))),
      slice_(slice_length(recipe_, device)) {
  if (network_.classes() < 2)
    throw Error(fmt::format("training needs at least 2 classes, not {}", network_.classes()));
  backend_ = make_backend(network_, recipe_, device);
  BackendState initial;
  initial.parameters = start.empty() ? initial_weights(network_, recipe_.initialization, recipe_.seed)
                                     : std::vector<float>(start.begin(), start.end());
  backend_->restore(initial);
}

DeviceSplit EpochLoop::load(const Dataset& data, const Split& split) {
  require_input_kind(split, input_kind_, network_.inputs());
  if (split.is_table() && recipe_.deformation.enabled) {
    throw Error("plain features cannot be deformed: set 'deformation.enabled' to false");
  }
  return {*backend_, recipe_.input, features_, class_names_, data, split};
}

TrainingSplits EpochLoop::load_training(const Dataset& data) {
  if (recipe_.holdout.count == 0 && !data.train.groups.empty())
    throw Error("the training split has groups, but the recipe has no holdout to keep them apart");
  groups_digest_ = perceptile::groups_digest(data.train);
  if (recipe_.holdout.count == 0) return {nullptr, load(data, data.train), std::nullopt};
  auto parts = std::make_unique<const Dataset>(hold_out(data, recipe_.holdout));
  DeviceSplit train = load(*parts, parts->train);
  DeviceSplit held_out = load(*parts, parts->test.value());
  return {std::move(parts), std::move(train), std::move(held_out)};
}

bool EpochLoop::advance(const TrainingSplits& splits) {
  const DeviceSplit& split = splits.train;
  if (finished()) throw Error(fmt::format("all {} epochs of the recipe are done", recipe_.epochs));
  const std::int64_t first = progress_.position;
  const std::int64_t count = std::min(slice_, split.count() - first);
  if (count <= 0) throw Error("an epoch that was stopped halfway must be continued on the same data");

  const Stopwatch stopwatch;
  const std::vector<float> rates = learning_rates(recipe_, split.count(), progress_.epochs(), first, count);
  const PassTotals totals = backend_->train(split.loaded(), progress_.epochs(), first, count, rates);
  if (!std::isfinite(totals.loss)) {
    throw Diverged(fmt::format("training diverged in epoch {} at the rate {:g}: the loss is not finite",
                               progress_.epochs() + 1, rates.back()));
  }
  add(progress_.totals, totals);
  progress_.position += count;
  progress_.seconds += stopwatch.seconds();

  if (progress_.position < split.count()) return false;
  close_epoch(splits, rates.back());
  return true;
}

std::int64_t EpochLoop::validation_errors(const DeviceSplit& split) {
  // A net that overflows 16 bits may be sound in 32.
  for (const Accuracy accuracy : {Accuracy::fast, Accuracy::exact}) {
    if (const auto errors = backend_->errors(split.loaded(), accuracy)) return *errors;
  }
  throw Diverged(
      fmt::format("training diverged in epoch {}: the outputs are not finite", progress_.epochs() + 1));
}

bool EpochLoop::average_weights() {
  const int count = averaged_epochs(recipe_, progress_.epochs() + 1);
  if (count == 0) return false;
  const Stopwatch stopwatch;
  backend_->add_to_mean(count);
  const bool last = progress_.epochs() + 1 == recipe_.epochs;
  if (last) backend_->take_mean();
  progress_.seconds += stopwatch.seconds();
  return last;
}

void EpochLoop::close_epoch(const TrainingSplits& splits, float last_rate) {
  const bool averaged = average_weights();
  const std::int64_t errors = validation_errors(splits.validation());
  const std::optional<EpochStats> best = best_epoch(progress_.history);
  const PassTotals& totals = progress_.totals;
  const EpochStats stats{.epoch = progress_.epochs() + 1,
                         .rate = last_rate,
                         .train_loss = mean(totals.loss, splits.train.count()),
                         .train_errors = totals.errors,
                         .validation_errors = errors,
                         .best = averaged || !best || errors <= best->validation_errors,
                         .engine = totals.engine,
                         .mean_block = mean(totals.swept_samples, totals.blocks),
                         .mean_sweeps = mean(totals.sweeps, totals.blocks),
                         .train_seconds = progress_.seconds};
  if (stats.best) backend_->keep_as_best();
  progress_.history.push_back(stats);
  progress_.position = 0;
  progress_.totals = {};
  progress_.seconds = 0;
}

StepStats EpochLoop::step(std::span<const float> inputs, std::span<const std::int32_t> labels, float rate) {
  if (inputs.size() != labels.size() * network_.inputs()) {
    throw Error(fmt::format("{} rows of {} inputs need {} values, not {}", labels.size(), network_.inputs(),
                            labels.size() * network_.inputs(), inputs.size()));
  }
  for (const std::int32_t label : labels) {
    if (label < 0 || label >= network_.classes()) {
      throw Error(fmt::format("the label {} is not one of the net's {} classes", label, network_.classes()));
    }
  }
  if (!all_finite(inputs)) throw Error("an input is not finite");
  if (!std::isfinite(rate) || rate < 0)
    throw Error(fmt::format("the rate must be finite and at least 0, not {:g}", rate));
  if (labels.empty()) return {};

  const PassTotals totals = backend_->train_rows(inputs, labels, rate);
  if (!std::isfinite(totals.loss)) {
    throw Diverged(fmt::format("training diverged at the rate {:g}: the loss is not finite", rate));
  }
  return {.loss = mean(totals.loss, std::ssize(labels)), .errors = totals.errors};
}

Evaluation EpochLoop::evaluate(const DeviceSplit& split, Weights which) {
  EnsembleScores ensemble(split.labels().size(), class_names_.size());
  ensemble.add(network_, backend_->scores(split.loaded(), which, Accuracy::exact));
  return tabulate(ensemble.guesses(), split.labels(), class_names_.size());
}

Model EpochLoop::model(Weights which) {
  std::vector<float> parameters = backend_->parameters(which);
  if (!all_finite(parameters)) throw Diverged("training diverged: the weights are not finite");
  Model model(network_, std::move(parameters), recipe_.input, class_names_, recipe_.to_json(), features_);
  model.set_framing(start_framing_);
  model.set_groups_digest(groups_digest_);
  return model;
}

void EpochLoop::restore(const BackendState& state, Progress progress) {
  backend_->restore(state);
  progress_ = std::move(progress);
}

}  // namespace perceptile
