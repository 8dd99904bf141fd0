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
#include "train/class_weights.hpp"
#include "train/holdout.hpp"
#include "train/schedule.hpp"
#include "train/view_checks.hpp"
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

bool is_finished(const Recipe& recipe, std::span<const EpochStats> history) {
  if (std::ssize(history) >= recipe.epochs) return true;
  if (recipe.patience == 0 || history.empty()) return false;
  // Of equal figures, these find the first.
  const auto lowest_loss = std::ranges::min_element(history, {}, &EpochStats::validation_loss);
  const auto fewest_errors = std::ranges::min_element(history, {}, &EpochStats::validation_errors);
  return history.end() - std::max(lowest_loss, fewest_errors) > recipe.patience;
}

EpochLoop::EpochLoop(const Recipe& recipe, const Device& device, const Dataset& data)
    : EpochLoop({recipe, device, Pipeline::of(data, validated(recipe).holdout)}, {}) {}

EpochLoop::EpochLoop(const Recipe& recipe, const Device& device, const std::vector<std::string>& class_names,
                     InputKind kind)
    : EpochLoop({recipe, device, Pipeline{class_names, kind}}, {}) {}

EpochLoop::EpochLoop(const Recipe& recipe, const Device& device, const Model& start)
    : EpochLoop({recipe, device, start}, start.parameters()) {}

EpochLoop::EpochLoop(DeviceNet net, std::span<const float> start)
    : net_(std::move(net)),
      start_digest_(start.empty() ? "" : digest(start)),
      slice_(slice_length(recipe(), net_.device())) {
  if (network().task == Task::classify && network().classes() < 2)
    throw Error(fmt::format("training needs at least 2 classes, not {}", network().classes()));
}

DeviceSplit EpochLoop::load(const Dataset& data, const Split& split) {
  require_input_kind(split, pipeline().kind, network().inputs());
  if (split.is_table() && recipe().deformation.enabled) {
    throw Error("plain features cannot be deformed: set 'deformation.enabled' to false");
  }
  return {net_.backend(), recipe().input, pipeline(), data, split};
}

TrainingSplits EpochLoop::load_training(const Dataset& data) {
  if (recipe().holdout.count == 0 && !data.train.groups.empty())
    throw Error("the training split has groups, but the recipe has no holdout to keep them apart");
  if (recipe().holdout.count > 0 && data.validation)
    throw Error("the data has a validation split, so the recipe must have no holdout");
  if (data.validation && data.validation->digest() == data.train.digest())
    throw Error("the validation samples are the training samples; validate on others, or hold some out");
  net_.pipeline().groups_digest = groups_digest(data.train);
  net_.pipeline().adopt(data.format);

  TrainingSplits splits;
  const Split* train = &data.train;
  splits.scored = data.validation ? &*data.validation : train;
  if (recipe().holdout.count > 0) {
    Dataset parts = hold_out(data, recipe().holdout);
    train = &splits.parts.emplace_back(std::move(parts.train));
    splits.scored = &splits.parts.emplace_back(std::move(parts.test.value()));
    splits.holdout_count = static_cast<std::int64_t>(splits.scored->count());
  }
  const bool validates = splits.scored != train;
  splits.train_count = static_cast<std::int64_t>(train->count());
  splits.validation_count = validates ? static_cast<std::int64_t>(splits.scored->count()) : 0;

  const auto loaded = [&](const Split& split) {
    return std::make_shared<const DeviceSplit>(load(data, split));
  };
  splits.counted = splits.weighted = loaded(*splits.scored);
  if (recipe().class_weights.any()) {
    const std::vector<double> times = repetitions(recipe().class_weights, data.class_names, *train);
    splits.weighted = loaded(splits.parts.emplace_back(repeated(*splits.scored, times)));
    if (validates) train = &splits.parts.emplace_back(repeated(*train, times));
  }
  splits.train = validates ? loaded(*train) : splits.weighted;
  return splits;
}

bool EpochLoop::advance(const TrainingSplits& splits) {
  const DeviceSplit& split = *splits.train;
  if (finished()) throw Error(fmt::format("all {} epochs of the recipe are done", recipe().epochs));
  const std::int64_t first = progress_.position;
  const std::int64_t count = std::min(slice_, split.count() - first);
  if (count <= 0) throw Error("an epoch that was stopped halfway must be continued on the same data");

  const Stopwatch stopwatch;
  const std::vector<float> rates = learning_rates(recipe(), split.count(), progress_.epochs(), first, count);
  const PassTotals totals = net_.backend().train(split.loaded(), progress_.epochs(), first, count, rates);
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

Tally EpochLoop::score(const DeviceSplit& split, Accuracy accuracy) {
  const Tally tally = net_.backend().tally(split.loaded(), accuracy);
  if (tally.finite && std::isfinite(tally.loss)) return tally;
  // A net that overflows 16 bits may be sound in 32.
  if (accuracy == Accuracy::fast) return score(split, Accuracy::exact);
  throw Diverged(
      fmt::format("training diverged in epoch {}: the outputs are not finite", progress_.epochs() + 1));
}

bool EpochLoop::average_weights() {
  const int count = averaged_epochs(recipe(), progress_.epochs() + 1);
  if (count == 0) return false;
  const Stopwatch stopwatch;
  net_.backend().add_to_mean(count);
  const bool last = progress_.epochs() + 1 == recipe().epochs;
  if (last) net_.backend().take_mean();
  progress_.seconds += stopwatch.seconds();
  return last;
}

void EpochLoop::close_epoch(const TrainingSplits& splits, float last_rate) {
  const bool averaged = average_weights();
  const Tally counted = score(*splits.counted, Accuracy::fast);
  const bool has_weights = splits.weighted != splits.counted;
  const double loss = mean(has_weights ? score(*splits.weighted, Accuracy::fast).loss : counted.loss,
                           splits.weighted->count());
  const std::optional<EpochStats> best = best_epoch(progress_.history);
  const bool by_loss = has_weights || network().task == Task::regress;
  const bool improves =
      !best || (by_loss ? loss <= best->validation_loss : counted.errors <= best->validation_errors);
  const PassTotals& totals = progress_.totals;
  const EpochStats stats{.epoch = progress_.epochs() + 1,
                         .rate = last_rate,
                         .train_loss = mean(totals.loss, splits.train->count()),
                         .train_errors = totals.errors,
                         .validation_errors = counted.errors,
                         .best = averaged || improves,
                         .engine = totals.engine,
                         .mean_block = mean(totals.swept_samples, totals.blocks),
                         .mean_sweeps = mean(totals.sweeps, totals.blocks),
                         .train_seconds = progress_.seconds,
                         .validation_loss = loss};
  if (stats.best) net_.backend().keep_as_best();
  progress_.history.push_back(stats);
  progress_.position = 0;
  progress_.totals = {};
  progress_.seconds = 0;
}

StepStats EpochLoop::step(std::span<const float> inputs, std::span<const std::int32_t> labels, float rate) {
  if (network().task == Task::regress) throw Error("a regression has no labels; train it on a data set");
  if (inputs.size() != labels.size() * network().inputs()) {
    throw Error(fmt::format("{} rows of {} inputs need {} values, not {}", labels.size(), network().inputs(),
                            labels.size() * network().inputs(), inputs.size()));
  }
  const std::int64_t rows = std::ssize(labels);
  require_examples(network(),
                   {on_host(inputs.data(), rows, network().inputs()), on_host(labels.data(), rows)});
  require_rate(rate);
  if (labels.empty()) return {};

  const PassTotals totals = net_.backend().train_rows(inputs, labels, rate);
  if (!std::isfinite(totals.loss)) {
    throw Diverged(fmt::format("training diverged at the rate {:g}: the loss is not finite", rate));
  }
  return {.loss = mean(totals.loss, std::ssize(labels)), .errors = totals.errors};
}

void EpochLoop::restore(const BackendState& state, Progress progress) {
  net_.backend().restore(state);
  progress_ = std::move(progress);
}

}  // namespace perceptile
