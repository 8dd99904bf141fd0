#pragma once

#include <string>
#include <string_view>

#include "perceptile/recipe.hpp"

namespace perceptile {

/// The first setting in which two recipes differ, as in "'seed' was 1 and is now 2". Empty if there is none.
std::string first_difference(const Recipe& before, const Recipe& now);

/// Changes the setting that `key` names, as in "optimizer.kind". `value` is JSON, but a string needs no
/// quotes and a list no brackets. The recipe is not validated.
void set_key(Recipe& recipe, std::string_view key, std::string_view value);

}  // namespace perceptile
