#pragma once

#include "perceptile/network.hpp"
#include "support/catch.hpp"
#include "support/numeric.hpp"

namespace perceptile::test {

/// Makes a test run once with each of several deep nets whose weights are still small, so that their scores
/// hardly show their hidden layers. `Problem` is the CPU's or the GPU's.
template <typename Problem>
Problem any_young_net() {
  const Activation activation = GENERATE(Activation::scaled_tanh, Activation::silu);
  Problem problem = Problem::random(
      {{20, 30, 30, 30, GENERATE(2, 10)}, activation, GENERATE(Loss::squared_error, Loss::cross_entropy)},
      64);
  problem.start.parameters = random_values(problem.net.parameter_count(), 1, -0.05, 0.05);
  for (float& input : problem.inputs) input *= 2;
  return problem;
}

}  // namespace perceptile::test
