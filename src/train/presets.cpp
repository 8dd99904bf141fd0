#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "model/names.hpp"
#include "perceptile/recipe.hpp"

namespace perceptile {
namespace {

constexpr auto presets = std::to_array<Named<std::string_view>>({
#include "presets.inc"
});

}  // namespace

Recipe Recipe::preset(std::string_view name) { return from_json(value_named(presets, name, "recipe")); }

std::vector<std::string> Recipe::preset_names() {
  std::vector<std::string> names;
  names.reserve(presets.size());
  for (const auto& entry : presets) names.emplace_back(entry.name);
  return names;
}

}  // namespace perceptile
