#pragma once

#include "perceptile/dataset.hpp"
#include "perceptile/recipe.hpp"

namespace perceptile {

/// `data.train` in two parts, each in its own order: `test` has the samples that are held out, and `train`
/// the rest. The count must be above 0. Throws an Error if the data is too small for the fold.
Dataset hold_out(const Dataset& data, const Holdout& holdout);

}  // namespace perceptile
