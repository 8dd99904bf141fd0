// The limits of each setting. Errors use the keys of the JSON form.
#include "perceptile/recipe.hpp"

#include <fmt/format.h>

#include <cstdint>
#include <string_view>

#include "engine/registry.hpp"
#include "model/preparation.hpp"
#include "perceptile/error.hpp"

namespace perceptile {
namespace {

/// Far beyond any useful value, yet safely inside fp32.
constexpr double huge = 1e30;
/// Keeps every index into one input within 32 bits.
constexpr std::int64_t max_inputs = 1 << 24;

// Each test is written so that NaN fails it.
void require(bool holds, std::string_view key, double value, std::string_view rule) {
  if (!holds) throw Error(fmt::format("'{}' must be {}, not {:g}", key, rule, value));
}

void at_least(std::string_view key, int value, int low) {
  require(value >= low, key, value, fmt::format("at least {}", low));
}

void between(std::string_view key, double value, double low, double high) {
  require(value >= low && value <= high, key, value, fmt::format("from {:g} to {:g}", low, high));
}

void between(std::string_view key, Range range, double low, double high) {
  between(key, range.low, low, high);
  between(key, range.high, low, high);
  if (range.low > range.high) throw Error(fmt::format("'{}' must give its lower bound first", key));
}

void positive(std::string_view key, double value) {
  require(value > 0 && value <= huge, key, value, fmt::format("above 0 and at most {:g}", huge));
}

void share(std::string_view key, double value) {
  require(value >= 0 && value < 1, key, value, "at least 0 and below 1");
}

void check(const InputMapping& input) {
  at_least("input.height", input.height, 1);
  at_least("input.width", input.width, 1);
  if (std::int64_t{input.height} * input.width > max_inputs) {
    throw Error(fmt::format("'input.height' times 'input.width' must be at most {}", max_inputs));
  }
  between("input.scale", input.scale, -huge, huge);
  require(input.scale != 0, "input.scale", input.scale, "positive or negative");
  between("input.offset", input.offset, -huge, huge);
  check_preparation(input);
}

void check(const Deformation& deformation) {
  between("deformation.sigma", deformation.sigma, 0.1, 100);
  between("deformation.alpha", deformation.alpha, 0, 1000);
  between("deformation.gamma", deformation.gamma, 0, 90);  // 100 would scale an axis to nothing
  between("deformation.angle", deformation.angle, 0, 80);  // a shear of 90 degrees is infinite
  between("deformation.narrow_angle", deformation.narrow_angle, 0, 80);
  between("deformation.shear", deformation.shear, 0, 80);
  between("deformation.shift", deformation.shift, 0, 1000);
  between("deformation.stroke", deformation.stroke, 0, 1);
  between("deformation.contrast", deformation.contrast, 0, 10);
  between("deformation.noise", deformation.noise, 0, 1);
}

void check(const Optimizer& optimizer) {
  share("optimizer.momentum", optimizer.momentum);
  share("optimizer.beta1", optimizer.beta1);
  share("optimizer.beta2", optimizer.beta2);
  positive("optimizer.epsilon", optimizer.epsilon);
  between("optimizer.weight_decay", optimizer.weight_decay, 0, huge);
  between("optimizer.clip_norm", optimizer.clip_norm, 0, huge);
  if (optimizer.kind == Optimizer::Kind::adamw && optimizer.momentum != 0) {
    throw Error("'optimizer.momentum' belongs to sgd; adamw takes 'optimizer.beta1'");
  }
}

void check(const Schedule& rate) {
  positive("rate.first", rate.first);
  between("rate.last", rate.last, 0, huge);
  if (rate.decay == Schedule::Decay::geometric && rate.last == 0) {
    throw Error("'rate.last' must be above 0, which a geometric decay cannot reach");
  }
  share("rate.warmup", rate.warmup);
}

}  // namespace

void Recipe::validate() const {
  if (name.empty()) throw Error("'name' must not be empty");
  for (const int width : layers) require(width >= 1, "layers", width, "widths of at least 1");
  if (activation == Activation::identity) throw Error("'activation' must not be the identity");
  share("label_smoothing", label_smoothing);
  positive("huber_delta", huber_delta);
  check(input);
  positive("initialization.range", initialization.range);
  check(deformation);
  check(optimizer);
  check(rate);
  at_least("epochs", epochs, 0);
  at_least("batch", batch, 1);
  require(sweep_tolerance > 0 && sweep_tolerance < 1, "sweep_tolerance", sweep_tolerance,
          "above 0 and below 1");
  at_least("holdout.count", holdout.count, 0);
  at_least("holdout.fold", holdout.fold, 1);
  if (holdout.count == 0 && holdout.fold != 1) throw Error("'holdout.fold' needs a 'holdout.count' above 0");
  between("weight_averaging", weight_averaging, 0, 1);
  at_least("patience", patience, 0);
  if (patience > 0 && weight_averaging > 0)
    throw Error(
        "'weight_averaging' needs the last epochs, which 'patience' may leave out: set one of them to 0");
  for (const auto& [class_name, weight] : class_weights.of_class) between("class_weights", weight, 1e-4, 1e4);
  if (class_weights.balanced && !class_weights.of_class.empty())
    throw Error("'class_weights' must be either balanced or given for each class");
  require_engine_suits(*this);
}

}  // namespace perceptile
