#pragma once

#include <string>

#include "perceptile/recipe.hpp"

namespace perceptile {

/// The first setting in which two recipes differ, as in "'seed' was 1 and is now 2". Empty if there is none.
std::string first_difference(const Recipe& before, const Recipe& now);

}  // namespace perceptile
