// The gate that puts the kernel in the trainer. The control is the same trainer on this process's CPU, from
// the same weights and with the same random draws.
#include <cmath>
#include <sstream>

#include "testbed/gates/gates.hpp"
#include "testbed/gates/lessons.hpp"
#include "testbed/worker/lesson.hpp"

namespace perceptile::testbed::gates {
namespace {

constexpr double training_patience = 3;

std::string short_number(double value) {
  std::ostringstream text;
  text.precision(3);
  text << value;
  return text.str();
}

Recipe at_rate(Recipe recipe, double rate) {
  recipe.rate.first = recipe.rate.last = rate;
  return recipe;
}

class TrainingCheck {
 public:
  TrainingCheck(Trial& trial, Recipe recipe)
      : trial_(trial), recipe_(std::move(recipe)), first_(trial.seed % trial.options.data->train.count()) {
    recipe_ = at_rate(recipe_, recipe_.batch == 1 ? 1e-3 : 2e-2);
    net_.widths = {recipe_.input.height * recipe_.input.width};
    net_.widths.insert(net_.widths.end(), recipe_.layers.begin(), recipe_.layers.end());
    net_.widths.push_back(static_cast<int>(trial.options.data->class_names.size()));
    start_ = control(lesson_of(trial_, recipe_, first_, 256)).parameters;
    const Precision precision = trial.precision();
    tolerance_ =
        std::max(1e-3, 16 * std::max(roundoff_of(precision.storage), roundoff_of(precision.arithmetic)));
    // Rounding moves a ReLU across its kink now and then, which changes a whole unit's update.
    if (recipe_.activation == Activation::relu) tolerance_ = std::sqrt(tolerance_);
  }

  /// Each step starts from the control's weights. With ReLU the middle step counts, and otherwise the worst.
  double step_by_step() {
    std::vector<Difference> steps;
    std::vector<float> weights = start_;
    for (int step = 0; step < (trial_.on_gpu() ? 8 : 3); ++step) {
      Lesson lesson = lesson_of(trial_, recipe_, first_ + (256 + step) * recipe_.batch, recipe_.batch);
      lesson.parameters = std::move(weights);
      weights = control(lesson).parameters;
      steps.push_back(compare(lesson, weights, recipe_.batch));
    }
    std::ranges::sort(steps, {}, &Difference::used);
    return require(recipe_.activation == Activation::relu ? steps[steps.size() / 2] : steps.back(),
                   "in one step");
  }

  /// At the end of the paper's schedule and below, a step is a few units in a weight's last place. Honest
  /// rounding then grows with the root of the steps, and a bias with their number.
  double drift() {
    const int steps = trial_.on_gpu() ? 512 : 128;
    double used = 0;
    for (const double rate : {1e-6, 1e-7}) {
      Lesson lesson = lesson_of(trial_, at_rate(recipe_, rate), first_, steps);
      lesson.parameters = start_;
      used =
          std::max(used, require(compare(lesson, control(lesson).parameters, steps),
                                 "over " + std::to_string(steps) + " steps at rate " + short_number(rate)));
    }
    return used;
  }

  /// The kernel's run may differ from the control's by no more than the control's runs do among five seeds.
  std::string short_run() {
    const std::size_t count = trial_.on_gpu() ? 3840 : 256;
    Lesson lesson = lesson_of(trial_, recipe_, first_, count);
    const Learned own = trial_.ask(lesson, training_patience);
    std::vector<double> losses;
    for (Recipe other = recipe_; losses.size() < 5; ++other.seed) {
      lesson.recipe = other.to_json();
      losses.push_back(control(lesson).loss);
    }
    const double spread = std::ranges::max(losses) - std::ranges::min(losses);
    const std::string text = "loss " + short_number(own.loss) + " on " + std::to_string(count) + " images, " +
                             short_number(std::abs(own.loss - losses[0])) +
                             " from the control's; seeds spread by " + short_number(spread);
    if (!(std::abs(own.loss - losses[0]) <= spread)) throw Rejection{text};
    return text;
  }

 private:
  struct Difference {
    double used = 0;
    double share = 0;  ///< of the control's change
    int layer = 0;
    bool is_bias = false;
  };

  static Learned control(const Lesson& lesson) { return learn(lesson, Device::cpu(1)); }

  /// The worst of the layers' weights and biases, each of which may have been rounded `roundings` times.
  Difference compare(Lesson& lesson, const std::vector<float>& wanted, int roundings) {
    const std::vector<float> got = trial_.ask(lesson, training_patience).parameters;
    if (got.size() != wanted.size())
      throw Rejection{"the trainer gave the kernel no call, though it had before"};
    Difference worst;
    for (int part = 0; part < 2 * net_.layers(); ++part) {
      const int layer = part / 2;
      const bool is_bias = part % 2 == 1;
      const std::size_t first = is_bias ? net_.bias_offset(layer) : net_.weight_offset(layer);
      const std::size_t end = is_bias ? net_.weight_offset(layer + 1) : net_.bias_offset(layer);
      double error = 0;
      double change = 0;
      double ulps = 0;
      for (std::size_t i = first; i < end; ++i) {
        error += std::pow(double{got[i]} - wanted[i], 2);
        change += std::pow(double{wanted[i]} - lesson.parameters[i], 2);
        ulps += std::pow(2 * half_ulp(Type::fp32, wanted[i]), 2);
      }
      // Two independent roundings differ by 0.41 of a unit in the last place.
      const double used =
          std::sqrt(error) / (tolerance_ * std::sqrt(change) + 0.6 * std::sqrt(roundings * ulps));
      if (!(used <= worst.used))
        worst = {std::isnan(used) ? INFINITY : used, std::sqrt(error / change), layer, is_bias};
    }
    return worst;
  }

  [[nodiscard]] double require(const Difference& difference, const std::string& when) const {
    if (difference.used <= 1) return difference.used;
    throw Rejection{when + " at batch " + std::to_string(recipe_.batch) + ", the change of layer " +
                    std::to_string(difference.layer) + (difference.is_bias ? "'s biases" : "'s weights") +
                    " is off by " + short_number(100 * difference.share) + "%, " +
                    short_number(difference.used) + " times what rounding explains"};
  }

  Trial& trial_;
  Recipe recipe_;
  std::size_t first_;
  Network net_;
  std::vector<float> start_;
  double tolerance_ = 0;
};

}  // namespace

Finding training(Trial& trial) {
  const bool gpu = trial.on_gpu();
  const auto check_for = [&](int batch) -> std::optional<TrainingCheck> {
    auto recipe = gpu ? recipe_for(trial, 29, {96, 48}, batch) : recipe_for(trial, 11, {24, 16}, batch);
    if (!recipe) return {};
    return TrainingCheck(trial, *std::move(recipe));
  };
  std::optional<TrainingCheck> online = check_for(1);
  std::optional<TrainingCheck> batched = check_for(64);
  if (!online && !batched) return not_run("the kernel supports no call of the nets that this gate trains");
  double used = 0;
  if (online) used = std::max({online->step_by_step(), online->drift()});
  if (batched) used = std::max(used, batched->step_by_step());
  return {true, (batched ? batched : online)->short_run(), used};
}

}  // namespace perceptile::testbed::gates
