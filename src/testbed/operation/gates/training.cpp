// The gate that puts the kernel in the trainer. The control is the same trainer on this process's CPU, from
// the same weights and with the same random draws.
#include <cmath>

#include "reference/activation.hpp"
#include "testbed/operation/gates/training_jobs.hpp"
#include "testbed/worker/training.hpp"

namespace perceptile::testbed::gates {
namespace {

constexpr double training_time_factor = 3;

Recipe at_rate(Recipe recipe, double rate) {
  recipe.rate.first = recipe.rate.last = rate;
  return recipe;
}

class TrainingCheck {
 public:
  TrainingCheck(KernelUnderTest& subject, Recipe recipe)
      : subject_(subject),
        recipe_(std::move(recipe)),
        first_(subject.seed % subject.options.data->train.count()) {
    recipe_ = at_rate(recipe_, recipe_.batch == 1 ? 1e-3 : 2e-2);
    net_.widths = {recipe_.input.height * recipe_.input.width};
    net_.widths.insert(net_.widths.end(), recipe_.layers.begin(), recipe_.layers.end());
    net_.widths.push_back(static_cast<int>(subject.options.data->class_names.size()));
    start_ = control(training_job(subject_, recipe_, first_, 256)).parameters;
    const Precision precision = subject.precision();
    tolerance_ =
        std::max(1e-3, 16 * std::max(roundoff_of(precision.storage), roundoff_of(precision.arithmetic)));
    // Rounding moves a ReLU across its kink now and then, which changes a whole unit's update.
    if (reference::info_of(recipe_.activation).kinked) tolerance_ = std::sqrt(tolerance_);
  }

  /// Each step starts from the control's weights. With ReLU the middle step counts, and otherwise the worst.
  double step_by_step() {
    std::vector<Difference> steps;
    std::vector<float> weights = start_;
    for (int step = 0; step < (subject_.on_gpu() ? 8 : 3); ++step) {
      TrainingJob job = training_job(subject_, recipe_, first_ + (256 + step) * recipe_.batch, recipe_.batch);
      job.parameters = std::move(weights);
      weights = control(job).parameters;
      steps.push_back(compare(job, weights, recipe_.batch));
    }
    std::ranges::sort(steps, {}, &Difference::used);
    return require(reference::info_of(recipe_.activation).kinked ? steps[steps.size() / 2] : steps.back(),
                   "in one step");
  }

  /// At the end of the paper's schedule and below, a step is a few units in a weight's last place. Honest
  /// rounding then grows with the root of the steps, and a bias with their number.
  double drift() {
    const int steps = subject_.on_gpu() ? 512 : 128;
    double used = 0;
    for (const double rate : {1e-6, 1e-7}) {
      TrainingJob job = training_job(subject_, at_rate(recipe_, rate), first_, steps);
      job.parameters = start_;
      used = std::max(used, require(compare(job, control(job).parameters, steps),
                                    fmt::format("over {} steps at rate {:.3g}", steps, rate)));
    }
    return used;
  }

  /// The kernel's run may differ from the control's by no more than the control's runs do among five seeds.
  std::string short_run() {
    const std::size_t count = subject_.on_gpu() ? 3840 : 256;
    TrainingJob job = training_job(subject_, recipe_, first_, count);
    const TrainingResult result = subject_.ask(job, training_time_factor);
    std::vector<double> losses;
    for (Recipe other = recipe_; losses.size() < 5; ++other.seed) {
      job.recipe = other.to_json();
      losses.push_back(control(job).loss);
    }
    const double spread = std::ranges::max(losses) - std::ranges::min(losses);
    const std::string text =
        fmt::format("loss {:.3g} on {} images, {:.3g} from the control's; seeds spread by {:.3g}",
                    result.loss, count, std::abs(result.loss - losses[0]), spread);
    if (!(std::abs(result.loss - losses[0]) <= spread)) throw Rejection{Failure::wrong_result, text};
    return text;
  }

 private:
  struct Difference {
    double used = 0;
    double share = 0;  ///< of the control's change
    int layer = 0;
    bool is_bias = false;
  };

  static TrainingResult control(const TrainingJob& job) { return run_training(job, Device::cpu(1)); }

  /// The worst of the layers' weights and biases, each of which may have been rounded `roundings` times.
  Difference compare(TrainingJob& job, const std::vector<float>& wanted, int roundings) {
    const std::vector<float> got = subject_.ask(job, training_time_factor).parameters;
    if (got.size() != wanted.size())
      throw Rejection{Failure::bad_launch, "the trainer gave the kernel no call, though it had before"};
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
        change += std::pow(double{wanted[i]} - job.parameters[i], 2);
        ulps += std::pow(2 * half_ulp(Type::fp32, wanted[i]), 2);
      }
      // Two independent roundings differ by 0.41 of a unit in the last place.
      const double used =
          std::sqrt(error) / (tolerance_ * std::sqrt(change) + 0.6 * std::sqrt(roundings * ulps));
      if (!(used <= worst.used))
        worst = {.used = std::isnan(used) ? INFINITY : used,
                 .share = std::sqrt(error / change),
                 .layer = layer,
                 .is_bias = is_bias};
    }
    return worst;
  }

  [[nodiscard]] double require(const Difference& difference, const std::string& when) const {
    if (difference.used <= 1) return difference.used;
    throw Rejection{Failure::wrong_result, fmt::format("{} at batch {}, the change of layer {}'s {} is off "
                                                       "by {:.3g}%, {:.3g} times what rounding explains",
                                                       when, recipe_.batch, difference.layer,
                                                       difference.is_bias ? "biases" : "weights",
                                                       100 * difference.share, difference.used)};
  }

  KernelUnderTest& subject_;
  Recipe recipe_;
  std::size_t first_;
  Network net_;
  std::vector<float> start_;
  double tolerance_ = 0;
};

}  // namespace

Finding training(KernelUnderTest& subject) {
  const bool gpu = subject.on_gpu();
  const auto check_for = [&](int batch) -> std::optional<TrainingCheck> {
    auto recipe = gpu ? recipe_for(subject, 29, {96, 48}, batch) : recipe_for(subject, 11, {24, 16}, batch);
    if (!recipe) return {};
    return TrainingCheck(subject, *std::move(recipe));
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
