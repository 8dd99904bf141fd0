// Nets with weights and data for the GPU's engines, and what the oracle makes of them.
#pragma once

#include "engine/cpu/deform.hpp"
#include "gpu/guarded.hpp"
#include "perceptile/io.hpp"
#include "reference/backprop.hpp"
#include "reference/fidelity.hpp"

namespace perceptile::test {

inline const Split& digits() {
  static const Dataset sample = load_dataset("sample");
  return sample.train;
}

struct Problem {
  Network net;
  Recipe recipe{};
  gemm::Card card = require_gpu();
  BackendState start{};
  std::vector<float> inputs{};
  std::vector<std::int32_t> labels{};

  static Problem random(const Network& net, std::size_t rows) {
    Problem problem{net};
    problem.start.parameters = random_values(net.parameter_count(), 1, -0.05, 0.05);
    problem.inputs = random_values(rows * net.inputs(), 2);
    problem.labels = random_labels(rows, net.classes(), 3);
    return problem;
  }

  /// Deformed digits, and weights that have had ten epochs.
  static Problem partly_trained(Loss loss, std::size_t rows) {
    Problem problem = random({{841, 300, 150, 10}, Activation::scaled_tanh, loss}, rows);
    const auto backend = problem.backend(Engine::resident);
    PassTotals totals;
    for (int epoch = 0; epoch < 10; ++epoch) totals = train_epoch(*backend, epoch, 1e-3F);
    REQUIRE(totals.errors <= std::ssize(digits().labels) / 3);
    problem.start.parameters = backend->parameters(Weights::current);
    const cpu::Epoch epoch{&digits(), &problem.recipe, 10, true};
    cpu::deform(epoch, 0, problem.inputs);
    for (std::size_t row = 0; row < rows; ++row)
      problem.labels[row] = digits().labels[epoch.sample(static_cast<int>(row))];
    return problem;
  }

  static PassTotals train_epoch(Backend& backend, int epoch, float rate) {
    return backend.train(*backend.load(digits(), true), epoch, 0, std::ssize(digits().labels), {&rate, 1});
  }

  [[nodiscard]] reference::OnlineStep<double> step(float rate) const {
    return {rate, recipe.label_smoothing, recipe.optimizer.weight_decay};
  }

  [[nodiscard]] std::unique_ptr<Backend> backend(Engine engine) const {
    Recipe settings = recipe;
    settings.engine = engine;
    auto made = cuda::make_backend(net, settings, 0, card);
    made->restore(start);
    return made;
  }
};

/// The recipe's steps in double.
struct Oracle {
  Oracle(const Problem& problem, float step_rate) : rate(step_rate), end(widened(problem.start.parameters)) {
    const std::vector<double> inputs = widened(problem.inputs);
    const std::size_t batch = problem.recipe.batch;
    const std::size_t width = problem.net.inputs();
    if (problem.recipe.online()) {
      loss = reference::train_online<double>(problem.net, end, inputs, problem.labels, problem.step(rate));
      return;
    }
    std::vector<double> moments(2 * end.size());
    for (std::size_t first = 0; first < problem.labels.size(); first += batch) {
      const std::size_t rows = std::min(batch, problem.labels.size() - first);
      loss += reference::train_batch<double>(
          problem.net, problem.recipe, end, moments, std::span(inputs).subspan(first * width, rows * width),
          std::span(problem.labels).subspan(first, rows), rate, static_cast<int>(first / batch) + 1);
    }
  }

  /// Each layer's weights and its biases are judged on their own, so that a small part cannot hide in a large
  /// one.
  PassTotals check(const Problem& problem, Engine engine, double bound) const {
    CAPTURE(problem.net.widths, problem.net.activation, problem.net.loss, engine, problem.card.path, rate);
    const auto backend = problem.backend(engine);
    const PassTotals totals = backend->train_rows(problem.inputs, problem.labels, rate);
    const std::vector<float> got = backend->parameters(Weights::current);
    for (int part = 0; part < 2 * problem.net.layers(); ++part) {
      const auto offset = [&](int i) {
        return i % 2 == 0 ? problem.net.weight_offset(i / 2) : problem.net.bias_offset(i / 2);
      };
      const auto own = [&](const auto& all) {
        return std::span(all).subspan(offset(part), offset(part + 1) - offset(part));
      };
      CAPTURE(part);
      REQUIRE(reference::change_error(own(problem.start.parameters), own(got), own(end)) <= bound);
    }
    REQUIRE(std::abs(totals.loss - loss) <= bound * loss);
    return totals;
  }

  float rate;
  std::vector<double> end;
  double loss = 0;
};

}  // namespace perceptile::test
