// Problems for the CPU's engines.
#pragma once

#include <memory>

#include "engine/cpu/platform.hpp"
#include "support/problem.hpp"

namespace perceptile::test {

/// Makes a test run once with each instruction set that this processor has.
inline cpu::InstructionSet any_instruction_set() {
  return static_cast<cpu::InstructionSet>(
      GENERATE(range(0, static_cast<int>(cpu::best_instruction_set()) + 1)));
}

struct Problem : NetAndRows {
  static Problem random(const Network& net, std::size_t rows) { return {NetAndRows::random(net, rows, 0.1)}; }

  /// Deformed digits, and weights that have had two epochs.
  static Problem partly_trained(Loss loss, std::size_t rows) {
    Problem problem = random({{841, 96, 48, 10}, Activation::scaled_tanh, loss}, rows);
    for (float& parameter : problem.start.parameters) parameter /= 2;
    const auto backend = problem.backend();
    train_epoch(*backend, 0, 4e-3F);
    REQUIRE(train_epoch(*backend, 1, 4e-3F).errors <= std::ssize(digits().labels) / 2);
    problem.start.parameters = backend->parameters(Weights::current);
    problem.use_digits(2);
    return problem;
  }

  [[nodiscard]] std::unique_ptr<Backend> backend(
      int threads = 2, cpu::InstructionSet set = cpu::best_instruction_set()) const {
    auto made = std::make_unique<Backend>(net, recipe, cpu::make_platform(net, recipe, threads, set));
    made->restore(start);
    return made;
  }

  [[nodiscard]] std::unique_ptr<Backend> backend(Engine engine) const {
    Problem changed = *this;
    changed.recipe.engine = engine;
    return changed.backend();
  }
};

}  // namespace perceptile::test
