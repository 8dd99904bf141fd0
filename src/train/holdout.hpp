#pragma once

#include <string>

#include "perceptile/dataset.hpp"
#include "perceptile/recipe.hpp"

namespace perceptile {

/// `data.train` in two parts, each in its own order and without groups: `test` has the samples that are held
/// out, and `train` the rest. If there are groups, whole ones are held out, so `test` may have more or fewer
/// samples than the count. That must be above 0. Throws an Error if the data is too small for the fold.
Dataset hold_out(const Dataset& data, const Holdout& holdout);

/// A fingerprint of which samples share a group, which is all that the folds depend on. Empty without groups.
std::string groups_digest(const Split& split);

}  // namespace perceptile
