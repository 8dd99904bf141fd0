#include "train/recipe_for_data.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include "perceptile/error.hpp"
#include "perceptile/trainer.hpp"

namespace perceptile {
namespace {

/// Below this side, a deformation of a few pixels wipes an image out.
constexpr int min_picture_side = 16;
/// From here on, a tenth of the rows is enough to stop by, and is not missed in training.
constexpr std::size_t large_table = 5000;

bool is_tiny(const Split& images) { return std::min(images.height, images.width) < min_picture_side; }

bool holds_digits(const Dataset& data) {
  const auto is_digit = [](const std::string& name) {
    return name.size() == 1 && name[0] >= '0' && name[0] <= '9';
  };
  const std::optional<Framing>& framing = data.format.framing;
  return !data.is_regression() && std::ranges::all_of(data.class_names, is_digit) &&
         (!framing || framing->kind == Framing::Kind::strokes);
}

/// The power of two at or below `value`, within bounds.
int power_of_two(double value, int low, int high) {
  return static_cast<int>(std::bit_floor(static_cast<unsigned>(std::clamp<double>(value, low, high))));
}

Recipe sized_table(double rows, double columns) {
  Recipe recipe = Recipe::preset("table");
  const int width = power_of_two(3 * std::sqrt(rows), 64, 256);
  recipe.layers = {width, std::max(width / 2, 64)};
  recipe.batch = power_of_two(std::sqrt(rows), 32, 512);
  recipe.epochs = static_cast<int>(std::clamp(std::ceil(6e5 / rows), 8.0, 60.0));
  // AdamW moves every weight by about the rate, so a unit's sum moves with the number of its inputs.
  recipe.rate.first /= power_of_two(std::sqrt(columns / 50), 1, 16);
  return recipe;
}

Recipe sized_pictures(double count) {
  Recipe recipe = Recipe::preset("pictures");
  recipe.batch = power_of_two(std::sqrt(count), 16, recipe.batch);
  recipe.epochs = static_cast<int>(std::clamp<double>(std::ceil(1e5 / count), recipe.epochs, 60));
  return recipe;
}

/// The images' own size, with the longer side brought down to `longest`.
void fit_grid(InputMapping& input, const Split& images, int longest) {
  const double shrink = std::min(1.0, static_cast<double>(longest) / std::max(images.height, images.width));
  input.height = std::max(static_cast<int>(std::lround(shrink * images.height)), 1);
  input.width = std::max(static_cast<int>(std::lround(shrink * images.width)), 1);
}

/// Gives the pixels a mean of 0 and a deviation of 1, whether they are faint, mostly paper or mostly
/// background.
void fit_levels(InputMapping& input, const Split& images) {
  const auto measure = [&]<typename Pixel>(const std::vector<Pixel>& pixels) {
    const double full = std::is_same_v<Pixel, float> ? 1 : 255;
    double sum = 0;
    double squares = 0;
    for (const double level : pixels) {
      sum += level;
      squares += level * level;
    }
    const auto count = static_cast<double>(pixels.size());
    const double deviation = std::sqrt(squares / count - std::pow(sum / count, 2));
    if (!(deviation > 1e-6 * full)) return;
    input.scale = static_cast<float>(full / deviation);
    input.offset = static_cast<float>(-sum / count / deviation);
  };
  std::visit(measure, images.pixels);
}

/// The epoch with the lowest loss on a fifth of the rows, in a run at half the recipe's rate. That is the
/// mean rate of a run that decays to zero.
int best_trial_epoch(Recipe recipe, const Dataset& data, const Model* start, int max_epochs) {
  recipe.holdout = {.count = static_cast<int>(data.train.count() / 5)};
  recipe.rate = {.first = recipe.rate.first / 2, .last = recipe.rate.first / 2};
  recipe.epochs = max_epochs;
  recipe.seed = 1;
  recipe.engine = Engine::automatic;
  recipe.weight_averaging = 0;
  recipe.patience = 0;
  Trainer trainer =
      start != nullptr ? Trainer(recipe, Device::cpu(1), *start) : Trainer(recipe, Device::cpu(1));
  // Classes that are already told apart only gain confidence, which makes a rare error cost more.
  const double least_gain = data.is_regression() ? 0 : 0.005;
  EpochStats best;
  trainer.fit(data, [&](const EpochStats& stats) {
    if (!best.validation_loss || stats.validation_loss < *best.validation_loss - least_gain) best = stats;
    // A flat loss may be the plateau before an interaction of features is found. A rising one is overfitting.
    const bool overfits = stats.validation_loss > 1.3 * best.validation_loss.value();
    if (stats.epoch >= best.epoch + std::max(overfits ? 8 : 40, best.epoch / 2)) trainer.request_stop();
  });
  return best.epoch;
}

}  // namespace

Recipe sized_preset(const Dataset& data, Engine engine) {
  const Split& train = data.train;
  const bool small_samples = train.is_table() || is_tiny(train);
  if (!small_samples && holds_digits(data)) return Recipe::preset("quick");

  const auto count = static_cast<double>(train.count());
  Recipe recipe =
      small_samples ? sized_table(count, 1.0 * train.height * train.width) : sized_pictures(count);
  if (!train.is_table()) {
    fit_grid(recipe.input, train, 64);
    fit_levels(recipe.input, train);
  }
  if (engine == Engine::batch || engine == Engine::fused) recipe.precision = Precision::bf16;
  if (engine == Engine::sweep || engine == Engine::resident) {
    recipe.batch = 1;
    recipe.optimizer = {};
    recipe.rate = {.first = small_samples ? 0.02 : 0.005, .last = 0, .decay = Schedule::Decay::linear};
  }
  return recipe;
}

Recipe with_enough_steps(Recipe recipe, std::size_t samples) {
  constexpr double fewest_steps = 50;
  constexpr int smallest_batch = 4;
  if (recipe.batch > smallest_batch && recipe.epochs > 0)
    recipe.batch = power_of_two(static_cast<double>(samples) * recipe.epochs / fewest_steps, smallest_batch,
                                recipe.batch);
  return recipe;
}

Recipe with_stopping(Recipe recipe, const Dataset& data, const Model* start, bool may_hold_out) {
  if (recipe.name != "table") return recipe;
  const std::size_t rows = data.train.count();
  if (rows >= large_table && may_hold_out && !data.validation)
    recipe.holdout.count = static_cast<int>(std::min<std::size_t>(rows / 10, 20'000));
  // Few rows make few steps an epoch.
  const int max_epochs =
      std::max(recipe.epochs, static_cast<int>(std::min(2e5 / static_cast<double>(rows), 200.0)));
  if (recipe.holdout.count > 0 || data.validation) {
    recipe.epochs = max_epochs;
    if (recipe.patience == 0 && recipe.weight_averaging == 0) recipe.patience = std::max(max_epochs / 5, 3);
    return recipe;
  }

  constexpr std::size_t fewest_rows_for_a_trial = 50;
  recipe.epochs = max_epochs;
  if (rows >= fewest_rows_for_a_trial) {
    try {
      recipe.epochs = std::max(best_trial_epoch(recipe, data, start, max_epochs), 10);
    } catch (const Diverged&) {
      return recipe;  // the run itself will say so, and keep its last good state
    }
  }
  // This makes the last epoch the best, where the errors on trained-on rows would pick an earlier one by
  // chance.
  if (recipe.weight_averaging == 0 && recipe.patience == 0) recipe.weight_averaging = 0.05;
  return recipe;
}

Recipe Recipe::for_data(const Dataset& data) {
  data.validate();
  return with_stopping(sized_preset(data), data, nullptr);
}

}  // namespace perceptile
