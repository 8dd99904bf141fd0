// The two halves of `Recipe::for_data`, between which a user's settings are applied.
#pragma once

#include <cstddef>

#include "perceptile/model.hpp"
#include "perceptile/recipe.hpp"

namespace perceptile {

/// The preset for that kind of data, sized to it. An `engine` that is on-line gets an on-line recipe.
Recipe sized_preset(const Dataset& data, Engine engine = Engine::automatic);

/// Makes the batches of a sized preset smaller, if its epochs on that many samples would be too few steps to
/// learn from.
Recipe with_enough_steps(Recipe recipe, std::size_t samples);

/// Decides when the preset `table` stops: by its patience if it can validate, and otherwise after as many
/// epochs as trials on a part of the data favour. Other recipes stay as they are. `start` is the model that
/// the run starts from, or null.
Recipe with_stopping(Recipe recipe, const Dataset& data, const Model* start, bool may_hold_out = true);

}  // namespace perceptile
