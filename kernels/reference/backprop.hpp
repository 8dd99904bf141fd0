// Back-propagation from the reference operations. In double it is the oracle for every engine.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "perceptile/recipe.hpp"
#include "reference/linear.hpp"
#include "reference/loss.hpp"
#include "reference/optimizer.hpp"

namespace perceptile::reference {

/// Each layer's inputs, summed inputs and deltas for some rows, and the rows' losses.
template <typename Real>
struct Pass {
  std::vector<std::vector<Real>> input, z, delta;
  std::vector<Real> loss;

  Pass(const Network& net, std::span<const Real> inputs) : loss(inputs.size() / net.inputs()) {
    for (int layer = 0; layer < net.layers(); ++layer) {
      input.emplace_back(loss.size() * net.inputs(layer));
      z.emplace_back(loss.size() * net.outputs(layer));
    }
    delta = z;
    input[0].assign(inputs.begin(), inputs.end());
  }

  [[nodiscard]] std::int64_t rows() const { return std::ssize(loss); }
  [[nodiscard]] Real total_loss() const { return std::accumulate(loss.begin(), loss.end(), Real(0)); }
};

/// Fills the inputs and z of `pass`. `adjust(layer, z)` may change a layer's z before use.
template <typename Real, typename Adjust>
void forward_pass(const Network& net, std::span<const Real> parameters, Pass<Real>& pass, Adjust adjust) {
  for (int layer = 0; layer < net.layers(); ++layer) {
    std::vector<Real>& z = pass.z[layer];
    linear_forward(pass.rows(), net.inputs(layer), net.outputs(layer), pass.input[layer].data(),
                   &parameters[net.weight_offset(layer)], &parameters[net.bias_offset(layer)], z.data());
    adjust(layer, z);
    if (layer + 1 < net.layers())
      activation_forward(std::ssize(z), net.activation, z.data(), pass.input[layer + 1].data());
  }
}

/// Fills the hidden layers' deltas from the last layer's. `adjust(layer, gradient)` may change the gradient
/// that a layer sends down before use.
template <typename Real, typename Adjust>
void backward_pass(const Network& net, std::span<const Real> parameters, Pass<Real>& pass, Adjust adjust) {
  for (int layer = net.layers() - 1; layer > 0; --layer) {
    std::vector<Real>& below = pass.delta[layer - 1];
    linear_backward(pass.rows(), net.inputs(layer), net.outputs(layer), pass.delta[layer].data(),
                    &parameters[net.weight_offset(layer)], below.data());
    adjust(layer, below);
    activation_backward(std::ssize(below), net.activation, pass.z[layer - 1].data(), below.data(),
                        below.data());
  }
}

template <typename Real>
Pass<Real> propagate(const Network& net, std::span<const Real> parameters, std::span<const Real> inputs,
                     Targets targets, Real smoothing) {
  Pass<Real> pass(net, inputs);
  const auto nothing = [](int /*layer*/, std::vector<Real>& /*values*/) {};
  forward_pass(net, parameters, pass, nothing);
  loss_toward(pass.rows(), net.classes(), net.loss, net.output_activation(), smoothing, Real(1),
              pass.z.back().data(), targets, pass.loss.data(), pass.delta.back().data());
  backward_pass(net, parameters, pass, nothing);
  return pass;
}

/// target = beta * target + alpha * (the gradient summed over the rows of `pass`), laid out as the
/// parameters.
template <typename Real>
void add_gradient(const Network& net, const Pass<Real>& pass, Real alpha, Real beta, std::span<Real> target) {
  for (int layer = 0; layer < net.layers(); ++layer) {
    weight_update(pass.rows(), net.inputs(layer), net.outputs(layer), alpha, beta, pass.delta[layer].data(),
                  pass.input[layer].data(), &target[net.weight_offset(layer)],
                  &target[net.bias_offset(layer)]);
  }
}

/// The constants of on-line SGD.
template <typename Real>
struct OnlineStep {
  Real rate;
  Real smoothing = 0;
  Real weight_decay = 0;

  /// The share of a weight that is left after this many steps.
  [[nodiscard]] Real keep(std::int64_t steps) const { return std::pow(1 - rate * weight_decay, Real(steps)); }
};

/// On-line SGD: one update after each row. Returns the summed loss.
template <typename Real>
Real train_online(const Network& net, std::span<Real> parameters, std::span<const Real> inputs,
                  Targets targets, const OnlineStep<Real>& step) {
  const std::size_t width = net.inputs();
  Real loss = 0;
  for (std::size_t row = 0; row < inputs.size() / width; ++row) {
    const Pass<Real> pass = propagate<Real>(net, parameters, inputs.subspan(row * width, width),
                                            targets.from(row), step.smoothing);
    add_gradient(net, pass, -step.rate, step.keep(1), parameters);
    loss += pass.loss[0];
  }
  return loss;
}

/// Step number `step`, from 1, of the recipe's optimiser on the rows' mean gradient. Returns the summed loss.
/// `moments` holds `moment_count` arrays, each laid out as the parameters.
template <typename Real>
Real train_batch(const Network& net, const Recipe& recipe, std::span<Real> parameters,
                 std::span<Real> moments, std::span<const Real> inputs, Targets targets, double rate,
                 std::int64_t step) {
  const Pass<Real> pass = propagate<Real>(net, parameters, inputs, targets, recipe.label_smoothing);
  const std::size_t count = parameters.size();
  std::vector<Real> gradient(count);
  add_gradient<Real>(net, pass, 1 / Real(pass.rows()), 0, gradient);
  const auto constants = step_constants<Real>(recipe.optimizer, rate, step);
  const int remembered = moment_count(recipe.optimizer);
  for (std::size_t i = 0; i < count; ++i) {
    if (remembered == 0) sgd_step(constants, gradient[i], parameters[i]);
    if (remembered == 1) momentum_step(constants, gradient[i], parameters[i], moments[i]);
    if (remembered == 2) adamw_step(constants, gradient[i], parameters[i], moments[i], moments[count + i]);
  }
  return pass.total_loss();
}

}  // namespace perceptile::reference
