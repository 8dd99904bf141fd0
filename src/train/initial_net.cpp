#include "train/initial_net.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>

#include "model/features.hpp"
#include "reference/random.hpp"

namespace perceptile {

Network network_of(const Recipe& recipe, int classes) {
  Network network{{recipe.input.height * recipe.input.width}, recipe.activation, recipe.loss};
  for (const int width : recipe.layers) network.widths.push_back(width);
  network.widths.push_back(classes);
  return network;
}

Recipe shaped_like(const Model& model, Recipe recipe) {
  const Network& network = model.network();
  recipe.layers.assign(network.widths.begin() + 1, network.widths.end() - 1);
  recipe.activation = network.activation;
  recipe.input = model.input();
  return recipe;
}

Recipe stored_recipe(const Model& model) {
  if (!model.recipe_json().empty()) return Recipe::from_json(model.recipe_json());
  Recipe recipe;
  recipe.loss = model.network().loss;
  return recipe;
}

bool is_untrained(const Model& model) {
  if (model.input_kind() != InputKind::vectors || model.recipe_json().empty()) return false;
  const Recipe recipe = stored_recipe(model);
  return std::ranges::equal(model.parameters(),
                            initial_weights(model.network(), recipe.initialization, recipe.seed));
}

Recipe for_features(Recipe recipe, std::size_t count) {
  if (count == 0) return recipe;
  recipe.input = plain_input(static_cast<int>(count));
  recipe.deformation.enabled = false;
  return recipe;
}

std::vector<float> initial_weights(const Network& network, const Initialization& how, std::uint64_t seed) {
  std::vector<float> parameters(network.parameter_count());
  for (int layer = 0; layer < network.layers(); ++layer) {
    const float range = how.kind == Initialization::Kind::uniform
                            ? how.range
                            : 1 / std::sqrt(static_cast<float>(network.inputs(layer)));
    const std::size_t first = network.weight_offset(layer);
    const std::size_t count = network.weight_offset(layer + 1) - first;
    std::array<std::uint32_t, 4> words{};
    for (std::size_t i = 0; i < count; ++i) {
      if (i % words.size() == 0) {
        const auto [x, y, z, w] = reference::draw(seed, reference::Purpose::initial_weights, 0, layer,
                                                  static_cast<std::uint32_t>(i / words.size()));
        words = {x, y, z, w};
      }
      parameters[first + i] = range * reference::signed_uniform(words[i % words.size()]);
    }
  }
  return parameters;
}

}  // namespace perceptile
