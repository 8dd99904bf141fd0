#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "perceptile/recipe.hpp"

namespace perceptile {

/// Every key, as in "optimizer.kind", with its value as JSON. All recipes have the same keys in the same
/// order.
std::vector<std::pair<std::string, std::string>> settings_of(const Recipe& recipe);

/// The first setting in which two recipes differ, as in "'seed' was 1 and is now 2". Empty if there is none.
std::string first_difference(const Recipe& before, const Recipe& now);

/// Changes the setting that `key` names, as in "optimizer.kind". `value` is JSON, but a string needs no
/// quotes and a list no brackets. The recipe is not validated.
void set_key(Recipe& recipe, std::string_view key, std::string_view value);

}  // namespace perceptile
