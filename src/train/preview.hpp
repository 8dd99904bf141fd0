#pragma once

#include <string>
#include <vector>

#include "perceptile/dataset.hpp"
#include "perceptile/recipe.hpp"

namespace perceptile {

/// The inputs that `epoch`, counted from 0, makes of the images: [count, height, width], in the order that
/// the recipe trains in. The class names decide whether 1 and 7 get the narrow angle.
std::vector<float> epoch_inputs(const Recipe& recipe, const Split& images,
                                const std::vector<std::string>& class_names, int epoch);

}  // namespace perceptile
