// Problems for the GPU's engines.
#pragma once

#include "engine/cuda/platform.hpp"
#include "gpu/guarded.hpp"
#include "support/problem.hpp"

namespace perceptile::test {

struct Problem : NetAndRows {
  gemm::Card card = require_gpu();

  static Problem random(const Network& net, std::size_t rows) {
    return {NetAndRows::random(net, rows, 0.05)};
  }

  /// Deformed digits, and weights that have had ten epochs.
  static Problem partly_trained(Loss loss, std::size_t rows) {
    Problem problem = random({{841, 300, 150, 10}, Activation::scaled_tanh, loss}, rows);
    const auto backend = problem.backend(Engine::resident);
    PassTotals totals;
    for (int epoch = 0; epoch < 10; ++epoch) totals = train_epoch(*backend, epoch, 1e-3F);
    REQUIRE(totals.errors <= std::ssize(digits().labels) / 3);
    problem.start.parameters = backend->parameters(Weights::current);
    problem.use_digits(10);
    return problem;
  }

  [[nodiscard]] std::unique_ptr<Backend> backend(Engine engine) const {
    Recipe settings = recipe;
    settings.engine = engine;
    auto made = std::make_unique<Backend>(net, settings, cuda::make_platform(net, settings, 0, card));
    made->restore(start);
    return made;
  }
};

}  // namespace perceptile::test
