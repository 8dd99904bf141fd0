#pragma once

#include <cstdint>
#include <vector>

#include "perceptile/recipe.hpp"

namespace perceptile {

/// The rates for positions [first, first + count) of `epoch`, counted from 0, in a run over `samples`
/// samples: one for all of them if the recipe is on-line, or else one for each step.
std::vector<float> learning_rates(const Recipe& recipe, std::int64_t samples, int epoch, std::int64_t first,
                                  std::int64_t count);

}  // namespace perceptile
