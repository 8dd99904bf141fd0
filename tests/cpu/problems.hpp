// Nets with weights and data, and what the oracle makes of them.
#pragma once

#include <algorithm>
#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "engine/cpu/cpu_backend.hpp"
#include "engine/cpu/deform.hpp"
#include "reference/backprop.hpp"
#include "reference/fidelity.hpp"
#include "support/catch.hpp"
#include "support/numeric.hpp"

namespace perceptile::test {

/// Makes a test run once with each instruction set that this processor has.
inline cpu::InstructionSet any_instruction_set() {
  return static_cast<cpu::InstructionSet>(
      GENERATE(range(0, static_cast<int>(cpu::best_instruction_set()) + 1)));
}

inline const Split& digits() {
  const std::filesystem::path folder = PERCEPTILE_SAMPLE_FOLDER;
  static const Dataset sample =
      Dataset::from_idx(folder / "train-images-idx3-ubyte.gz", folder / "train-labels-idx1-ubyte.gz");
  return sample.train;
}

struct Problem {
  Network net;
  Recipe recipe;
  BackendState start;
  std::vector<float> inputs;
  std::vector<std::int32_t> labels;

  static Problem random(const Network& net, std::size_t rows) {
    Problem problem;
    problem.net = net;
    problem.start.parameters = random_values(net.parameter_count(), 1, -0.1, 0.1);
    problem.inputs = random_values(rows * net.inputs(), 2);
    problem.labels = random_labels(rows, net.classes(), 3);
    return problem;
  }

  /// Deformed digits, and weights that have had two epochs.
  static Problem partly_trained(Loss loss, std::size_t rows) {
    Problem problem = random({{841, 96, 48, 10}, Activation::scaled_tanh, loss}, rows);
    for (float& parameter : problem.start.parameters) parameter /= 2;
    const auto backend = problem.backend();
    const auto split = backend->load(digits(), true);
    const auto count = std::ssize(digits().labels);
    const float rate = 4e-3F;
    backend->train(*split, 0, 0, count, {&rate, 1});
    REQUIRE(backend->train(*split, 1, 0, count, {&rate, 1}).errors <= count / 2);
    problem.start.parameters = backend->parameters(Weights::current);

    const cpu::Epoch epoch{&digits(), &problem.recipe, 2, true};
    cpu::deform(epoch, 0, problem.inputs);
    for (cpu::Index row = 0; row < std::ssize(problem.labels); ++row) {
      problem.labels[row] = digits().labels[epoch.sample(row)];
    }
    return problem;
  }

  [[nodiscard]] reference::OnlineStep<double> step(float rate) const {
    return {rate, recipe.label_smoothing, recipe.optimizer.weight_decay};
  }

  [[nodiscard]] std::unique_ptr<Backend> backend(
      int threads = 2, cpu::InstructionSet set = cpu::best_instruction_set()) const {
    auto made = cpu::make_backend(net, recipe, threads, set);
    made->restore(start);
    return made;
  }
};

/// Step-by-step SGD in double.
struct OnlineOracle {
  OnlineOracle(const Problem& problem, float rate)
      : start(widened(problem.start.parameters)),
        end(start),
        loss(reference::train_online<double>(problem.net, end, widened(problem.inputs), problem.labels,
                                             problem.step(rate))) {}

  [[nodiscard]] double change_error(Backend& backend) const {
    return reference::change_error(start, backend.parameters(Weights::current), end);
  }

  std::vector<double> start;
  std::vector<double> end;
  double loss;
};

}  // namespace perceptile::test
