#pragma once

#include <cstdint>
#include <vector>

#include "perceptile/recipe.hpp"

namespace perceptile {

/// The learning rates of `epoch`, counted from 0, over `samples` samples: one for the whole epoch if the
/// recipe is on-line, or else one for each step.
std::vector<float> epoch_rates(const Recipe& recipe, int epoch, std::int64_t samples);

}  // namespace perceptile
