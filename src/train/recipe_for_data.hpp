// The two halves of `Recipe::for_data`, between which a user's settings are applied.
#pragma once

#include "perceptile/model.hpp"
#include "perceptile/recipe.hpp"

namespace perceptile {

/// The preset for that kind of data, sized to it. An `engine` that is on-line gets an on-line recipe.
Recipe sized_preset(const Dataset& data, Engine engine = Engine::automatic);

/// Decides when the preset `table` stops: by its patience if it can validate, and otherwise after as many
/// epochs as trials on a part of the data favour. Other recipes stay as they are. `start` is the model that
/// the run starts from, or null.
Recipe with_stopping(Recipe recipe, const Dataset& data, const Model* start, bool may_hold_out = true);

}  // namespace perceptile
