// How choices are spelled in recipes and model files.
#pragma once

#include <string>
#include <string_view>

#include "perceptile/framing.hpp"
#include "perceptile/network.hpp"
#include "perceptile/recipe.hpp"

namespace perceptile {

std::string_view name_of(Activation activation);
std::string_view name_of(Engine engine);
std::string_view name_of(Framing::Kind framing);
std::string_view name_of(Interpolation interpolation);
std::string_view name_of(Task task);
std::string_view name_of(Loss loss);
/// Its widths, as in "841-1000-500-10".
std::string name_of(const Network& network);

}  // namespace perceptile
