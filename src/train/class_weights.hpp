#pragma once

#include <string>
#include <vector>

#include "perceptile/dataset.hpp"
#include "perceptile/recipe.hpp"

namespace perceptile {

/// For each class, how often an epoch takes each of its samples; the least is 1. Throws an Error if a weight
/// names no class.
std::vector<double> repetitions(const ClassWeights& weights, const std::vector<std::string>& class_names,
                                const Split& split);

/// `split` with each sample as often as its class says. A fraction is made up across the class's samples.
Split repeated(const Split& split, const std::vector<double>& repetitions);

}  // namespace perceptile
