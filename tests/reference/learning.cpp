// The oracle's own checks: gradients, optimisers and sweeps, all in double.

#include <cmath>
#include <utility>
#include <vector>

#include "reference/backprop.hpp"
#include "reference/fidelity.hpp"
#include "reference/sweep.hpp"
#include "support/activations.hpp"
#include "support/catch.hpp"
#include "support/numeric.hpp"

namespace perceptile::reference {
namespace {

using test::max_error;
using Values = std::vector<double>;

struct Problem {
  Problem(Network network, std::size_t rows)
      : net(std::move(network)),
        parameters(test::random_values<double>(net.parameter_count(), 1, -0.5, 0.5)),
        inputs(test::random_values<double>(rows * net.inputs(), 2)),
        labels(test::random_labels(rows, net.classes(), 3)) {}

  [[nodiscard]] Pass<double> propagated(double smoothing) const {
    return propagate<double>(net, parameters, inputs, labels, smoothing);
  }

  Network net;
  Values parameters;
  Values inputs;
  std::vector<std::int32_t> labels;
};

Network any_kind_of_net() {
  const Activation activation = test::any_activation();
  const Loss loss = GENERATE(Loss::squared_error, Loss::cross_entropy);
  return {{7, 6, 5, 4}, activation, loss};
}

TEST_CASE("gradients match finite differences for every activation and loss") {
  Problem problem(any_kind_of_net(), 3);
  const double smoothing = GENERATE(0.0, 0.1);
  CAPTURE(problem.net.activation, problem.net.loss, smoothing);
  Values gradient(problem.parameters.size());
  add_gradient<double>(problem.net, problem.propagated(smoothing), 1, 0, gradient);

  constexpr double nudge = 1e-5;
  Values differences;
  for (double& parameter : problem.parameters) {
    const double original = parameter;
    const auto loss_at = [&](double value) {
      parameter = value;
      return problem.propagated(smoothing).total_loss();
    };
    differences.push_back((loss_at(original + nudge) - loss_at(original - nudge)) / (2 * nudge));
    parameter = original;
  }
  CHECK(max_error(gradient, differences) <= 1e-8);
  CHECK(max_error(gradient, Values(gradient.size())) >= 0.1);
}

TEST_CASE("activations take their known values") {
  const auto at = [](Activation activation, double z) { return activate(activation, z).value; };
  const double ln3 = std::log(3.0);
  CHECK(std::abs(at(Activation::scaled_tanh, 1) - 1) <= 1e-4);  // the constants were chosen for this
  CHECK(max_error(Values{at(Activation::tanh, ln3), at(Activation::silu, ln3), at(Activation::relu, -2),
                         at(Activation::relu, 2), at(Activation::identity, -2)},
                  Values{0.8, 0.75 * ln3, 0, 2, -2}) <= 1e-15);
  // The normal distribution has 84.1344746% of its weight below 1.
  CHECK(max_error(Values{at(Activation::gelu, 1), at(Activation::gelu, -1), at(Activation::sigmoid, ln3)},
                  Values{0.841344746, -0.158655254, 0.75}) <= 1e-9);
  CHECK(std::isnan(at(Activation{PERCEPTILE_ACTIVATION_COUNT}, 1)));
  for (const ActivationInfo& activation : activations)
    CHECK(activation.nonzero_at_zero == (at(activation.id, 0) != 0));
  CHECK(std::isnan(at(Activation::relu, std::nan(""))));
}

TEST_CASE("losses take their worked values") {
  const auto loss_of = [](Loss kind, double smoothing, Values z) {
    const std::int32_t label = 1;
    double loss = 0;
    Values delta(z.size());
    loss_and_delta(1, std::ssize(z), kind, Activation::identity, smoothing, 1.0, z.data(), &label, &loss,
                   delta.data());
    return loss;
  };
  const double ln3 = std::log(3.0);
  // Probabilities of 1/4 and 3/4, however large the scores.
  CHECK(std::abs(loss_of(Loss::cross_entropy, 0, {1000, 1000 + ln3}) + std::log(0.75)) <= 1e-12);
  CHECK(std::abs(loss_of(Loss::cross_entropy, 0.2, {0, ln3}) + 0.1 * std::log(0.25) + 0.9 * std::log(0.75)) <=
        1e-12);
  // Targets of -1 and 1, or -0.8 and 0.8 when smoothed.
  CHECK(std::abs(loss_of(Loss::squared_error, 0, {0, 3}) - 2.5) <= 1e-12);
  CHECK(std::abs(loss_of(Loss::squared_error, 0.2, {0, 0}) - 0.64) <= 1e-12);
}

TEST_CASE("SGD with momentum and weight decay takes its worked steps") {
  const Optimizer optimizer{.momentum = 0.5F, .weight_decay = 0.25F};
  double parameter = 1;
  double velocity = 0;
  momentum_step(step_constants<double>(optimizer, 0.1, 1), 2.0, parameter, velocity);
  CHECK(max_error(Values{parameter, velocity}, Values{0.975 - 0.2, 2}) <= 1e-15);
  momentum_step(step_constants<double>(optimizer, 0.1, 2), -4.0, parameter, velocity);
  CHECK(max_error(Values{parameter, velocity}, Values{0.975 * 0.775 + 0.3, -3}) <= 1e-15);
}

TEST_CASE("AdamW takes its worked steps") {
  const Optimizer optimizer{
      .kind = Optimizer::Kind::adamw, .beta1 = 0.5F, .beta2 = 0.75F, .epsilon = 0.5F, .weight_decay = 0.25F};
  double parameter = 1;
  double mean = 0;
  double square = 0;
  // The corrected moments are 2 and 4, so the step is 2 / (sqrt(4) + 0.5).
  adamw_step(step_constants<double>(optimizer, 0.1, 1), 2.0, parameter, mean, square);
  CHECK(max_error(Values{parameter, mean, square}, Values{0.975 - 0.08, 1, 1}) <= 1e-15);
  // Now they are -1.5 / (3/4) = -2 and 4.75 / (7/16) = 76/7.
  adamw_step(step_constants<double>(optimizer, 0.1, 2), -4.0, parameter, mean, square);
  const double expected = 0.975 * 0.895 + 0.2 / (std::sqrt(76.0 / 7) + 0.5);
  CHECK(max_error(Values{parameter, mean, square}, Values{expected, -1.5, 4.75}) <= 1e-15);
}

TEST_CASE("a mini-batch moves by the mean of what its rows would do alone") {
  const Problem problem({{7, 6, 4}}, 2);
  const std::span inputs = problem.inputs;
  const std::span labels = problem.labels;
  Values first = problem.parameters;
  Values second = problem.parameters;
  Values both = problem.parameters;
  train_online<double>(problem.net, first, inputs.first(7), labels.data(), {0.1});
  train_online<double>(problem.net, second, inputs.last(7), &labels.back(), {0.1});
  train_batch<double>(problem.net, Recipe{}, both, {}, inputs, labels.data(), 0.1, 1);
  for (std::size_t i = 0; i < first.size(); ++i) first[i] = (first[i] + second[i]) / 2;
  CHECK(change_error(problem.parameters, both, first) <= 1e-12);
}

/// The error of each sweep's weight change against step-by-step SGD, and of the last one's loss.
std::pair<Values, double> sweep_errors(const Problem& problem, const OnlineStep<double>& step, Gains gains,
                                       int sweeps) {
  Values stepped = problem.parameters;
  const double loss = train_online<double>(problem.net, stepped, problem.inputs, problem.labels, step);
  Pass<double> pass(problem.net, problem.inputs);
  Values errors;
  for (int i = 0; i < sweeps; ++i) {
    sweep<double>(problem.net, problem.parameters, problem.labels, step, gains, 8, pass);
    Values swept = problem.parameters;
    commit<double>(problem.net, pass, step, swept);
    errors.push_back(change_error(problem.parameters, swept, stepped));
  }
  return {errors, std::abs(pass.total_loss() / loss - 1)};
}

TEST_CASE("as many sweeps as rows equal step-by-step SGD with any gains and one plain sweep does not") {
  constexpr int rows = 40;
  Network net = any_kind_of_net();
  net.widths.back() = GENERATE(3, 19);  // one group of classes, and two
  const OnlineStep<double> step{.rate = 0.03, .smoothing = 0.1, .weight_decay = GENERATE(0.0, 0.7)};
  const Gains gains = GENERATE(Gains{0, 0}, Gains{1, 0}, Gains{4, 2});
  CAPTURE(net.activation, net.loss, net.classes(), step.weight_decay, gains.output);
  const auto [errors, loss_error] = sweep_errors(Problem(net, rows), step, gains, rows);
  if (gains.output == 0 && step.weight_decay == 0) CHECK(errors.front() >= 0.01);
  CHECK(errors.back() <= 1e-10);
  CHECK(loss_error <= 1e-10);
}

TEST_CASE("each of the solve's terms brings a sweep closer to step-by-step SGD") {
  // With linear units and one hidden layer the two terms are all that one row does to another's scores.
  Problem problem({{6, 12, 4}, Activation::identity, GENERATE(Loss::squared_error, Loss::cross_entropy)},
                  256);
  for (double& input : problem.inputs) input += 1;
  const auto error = [&](Gains gains) { return sweep_errors(problem, {1e-3}, gains, 3).first.back(); };
  CHECK(error({1, 0}) <= error({0, 0}) / 1.5);
  CHECK(error({1, 1}) <= error({1, 0}) / 1.5);
}

TEST_CASE("a slope that comes from the output is the activation's own") {
  const Activation activation = GENERATE(Activation::scaled_tanh, Activation::tanh, Activation::relu);
  REQUIRE(output_gives_slope(activation));
  for (const double z : {-9.0, -0.7, 0.0, 0.01, 2.5}) {
    const Activated<double> unit = activate(activation, z);
    CHECK(std::abs(slope_from_saved(activation, unit.value) - unit.slope) <= 1e-15);
  }
}

TEST_CASE("on-line weight decay is the optimiser's at a batch of one") {
  const Problem problem(any_kind_of_net(), 1);
  Recipe recipe;
  recipe.optimizer.weight_decay = 0.5F;
  Values online = problem.parameters;
  Values batch = problem.parameters;
  train_online<double>(problem.net, online, problem.inputs, problem.labels,
                       {.rate = 0.1, .weight_decay = 0.5});
  train_batch<double>(problem.net, recipe, batch, {}, problem.inputs, problem.labels, 0.1, 1);
  CHECK(max_error(online, batch) <= 1e-15);
}

TEST_CASE("the change error is 1 for an engine that does nothing and NaN for one that overflows") {
  const Values start{1, 2};
  const Values want{4, 6};
  CHECK(change_error(start, start, want) == 1);
  CHECK(std::abs(change_error(start, Values{4, 7}, want) - 0.2) <= 1e-15);
  CHECK(std::isnan(change_error(start, Values{std::nan(""), 6}, want)));
}

}  // namespace
}  // namespace perceptile::reference
