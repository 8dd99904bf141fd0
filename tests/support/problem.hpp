// Nets with weights and data, and what the oracle makes of them, for the engines of either device.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "engine/backend.hpp"
#include "engine/cpu/deform.hpp"
#include "perceptile/io.hpp"
#include "reference/backprop.hpp"
#include "reference/fidelity.hpp"
#include "support/catch.hpp"
#include "support/numeric.hpp"

namespace perceptile::test {

inline const Split& digits() {
  static const Dataset sample = load_dataset("sample");
  return sample.train;
}

struct NetAndRows {
  Network net;
  Recipe recipe{};
  BackendState start{};
  std::vector<float> inputs{};
  std::vector<std::int32_t> labels{};
  std::vector<float> float_targets{};  ///< if any, they take the labels' place

  /// The weights lie within `range` of 0.
  static NetAndRows random(const Network& net, std::size_t rows, double range) {
    BackendState start;
    start.parameters = random_values(net.parameter_count(), 1, -range, range);
    return {.net = net,
            .start = start,
            .inputs = random_values(rows * net.inputs(), 2),
            .labels = random_labels(rows, net.classes(), 3)};
  }

  static PassTotals train_epoch(Backend& backend, int epoch, float rate) {
    return backend.train(*backend.load(digits(), true), epoch, 0, std::ssize(digits().labels), {&rate, 1});
  }

  /// Takes the first deformed digits of that epoch for its rows.
  void use_digits(int number) {
    const cpu::Epoch epoch{&digits(), &recipe, number, true};
    cpu::deform(epoch, 0, inputs);
    for (cpu::Index row = 0; row < std::ssize(labels); ++row)
      labels[row] = digits().labels[epoch.sample(row)];
  }

  /// Each row's add up to 1, so they suit both losses.
  void use_float_targets() {
    float_targets = random_values(labels.size() * net.classes(), 4, 0, 1);
    for (auto row = float_targets.begin(); row != float_targets.end(); row += net.classes()) {
      std::for_each(row, row + net.classes(), [](float& value) { value *= value * value; });
      const float sum = std::accumulate(row, row + net.classes(), 0.0F);
      std::for_each(row, row + net.classes(), [&](float& value) { value /= sum; });
    }
  }

  [[nodiscard]] Targets targets() const {
    return float_targets.empty() ? Targets(labels) : Targets(float_targets.data(), net.classes());
  }

  PassTotals train(Backend& backend, float rate) const {
    return float_targets.empty() ? backend.train_rows(inputs, labels, rate)
                                 : backend.train_rows(inputs, float_targets, rate);
  }

  [[nodiscard]] reference::OnlineStep<double> step(float rate) const {
    return {rate, recipe.label_smoothing, recipe.optimizer.weight_decay};
  }
};

/// The recipe's steps in double.
struct Oracle {
  Oracle(const NetAndRows& problem, float step_rate)
      : rate(step_rate), start(widened(problem.start.parameters)), end(start) {
    const std::vector<double> inputs = widened(problem.inputs);
    const std::size_t batch = problem.recipe.batch;
    const std::size_t width = problem.net.inputs();
    if (problem.recipe.online()) {
      loss = reference::train_online<double>(problem.net, end, inputs, problem.targets(), problem.step(rate));
      return;
    }
    std::vector<double> moments(2 * end.size());
    for (std::size_t first = 0; first < problem.labels.size(); first += batch) {
      const std::size_t rows = std::min(batch, problem.labels.size() - first);
      loss += reference::train_batch<double>(
          problem.net, problem.recipe, end, moments, std::span(inputs).subspan(first * width, rows * width),
          problem.targets().from(first), rate, static_cast<int>(first / batch) + 1);
    }
  }

  [[nodiscard]] double change_error(Backend& backend) const {
    return reference::change_error(start, backend.parameters(Weights::current), end);
  }

  /// Each layer's weights and its biases must meet the bound, so that a small part cannot hide in a large
  /// one.
  template <typename Problem>
  PassTotals check(const Problem& problem, Engine engine, double bound) const {
    CAPTURE(problem.net.widths, problem.net.activation, problem.net.loss, engine, rate);
    const auto backend = problem.backend(engine);
    const PassTotals totals = problem.train(*backend, rate);
    const std::vector<float> got = backend->parameters(Weights::current);
    const auto offset = [&](int i) {
      return i % 2 == 0 ? problem.net.weight_offset(i / 2) : problem.net.bias_offset(i / 2);
    };
    for (int part = 0; part < 2 * problem.net.layers(); ++part) {
      const auto part_of = [&](const auto& all) {
        return std::span(all).subspan(offset(part), offset(part + 1) - offset(part));
      };
      CAPTURE(part);
      REQUIRE(reference::change_error(part_of(start), part_of(got), part_of(end)) <= bound);
    }
    REQUIRE(std::abs(totals.loss - loss) <= bound * loss);
    return totals;
  }

  float rate;
  std::vector<double> start;
  std::vector<double> end;
  double loss = 0;
};

/// A table in an epoch's shuffled order must train as its rows do when they are handed over in that order.
template <typename Problem>
void check_shuffled_table(Problem problem, Engine engine) {
  const int width = problem.net.inputs();
  const Split table{.height = 1,
                    .width = width,
                    .pixels = problem.inputs,
                    .labels = problem.labels,
                    .feature_names = std::vector<std::string>(width)};
  const auto shuffling = problem.backend(engine);
  const float rate = 1e-2F;
  shuffling->train(*shuffling->load(table, false), 3, 0, std::ssize(table.labels), {&rate, 1});

  const cpu::Epoch epoch{&table, &problem.recipe, 3, false};
  for (cpu::Index row = 0; row < std::ssize(table.labels); ++row) {
    const std::size_t from = epoch.sample(row);
    problem.labels[row] = table.labels[from];
    std::copy_n(&std::get<std::vector<float>>(table.pixels)[from * width], width,
                &problem.inputs[row * width]);
  }
  REQUIRE(problem.labels != table.labels);
  const auto in_order = problem.backend(engine);
  problem.train(*in_order, rate);
  REQUIRE(same_bits(shuffling->parameters(Weights::current), in_order->parameters(Weights::current)));
}

}  // namespace perceptile::test
