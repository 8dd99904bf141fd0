// The net that a run starts from.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "perceptile/model.hpp"
#include "perceptile/network.hpp"
#include "perceptile/recipe.hpp"

namespace perceptile {

/// The recipe's hidden layers between its input grid and `classes` outputs.
Network network_of(const Recipe& recipe, int classes);

/// `recipe` with the hidden layers, activation and input mapping of `model`.
Recipe shaped_like(const Model& model, Recipe recipe);

/// The recipe that the model was trained by, or else the default one with its loss.
Recipe stored_recipe(const Model& model);

/// Whether it is a net of vectors that still has its recipe's initial weights.
bool is_untrained(const Model& model);

/// `recipe` for a table whose features make that many inputs, which are neither resized nor deformed. With 0,
/// for pictures, it stays as it is.
Recipe for_features(Recipe recipe, std::size_t count);

/// The parameters that a run starts from. They are the same on every machine.
std::vector<float> initial_weights(const Network& network, const Initialization& how, std::uint64_t seed);

}  // namespace perceptile
