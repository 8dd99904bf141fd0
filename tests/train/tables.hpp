// Tables whose right answers are known.
#pragma once

#include <cmath>
#include <cstdint>
#include <random>
#include <utility>
#include <vector>

#include "perceptile/perceptile.hpp"

namespace perceptile::test {

/// The price is 5,000 + 300 size, and 400 more in the city. The age is 40 - 2 size. Both have noise of 1.
inline Split houses(int count, unsigned seed) {
  std::mt19937 generator(seed);
  std::normal_distribution<float> normal;
  Split split{
      .height = 1, .width = 3, .pixels = {}, .labels = {}, .feature_names = {"size", "place", "noise"}};
  split.columns = {{}, {.categories = {"village", "city"}}, {}};
  split.targets.resize(2);
  std::vector<float> cells;
  for (int row = 0; row < count; ++row) {
    const float size = normal(generator);
    const auto city = static_cast<float>(generator() % 2);
    cells.insert(cells.end(), {size, city, row % 9 == 0 ? NAN : normal(generator)});
    split.targets[0].push_back(5000 + 300 * size + 400 * city + normal(generator));
    split.targets[1].push_back(40 - 2 * size + normal(generator));
  }
  split.pixels = std::move(cells);
  return split;
}

inline Dataset house_data(int rows = 600) {
  return {.name = "houses",
          .class_names = {},
          .train = houses(rows, 1),
          .test = houses(200, 2),
          .target_names = {"price", "age"}};
}

/// One feature, in which the two classes overlap. One row in `one_in` is of the second class.
inline Split overlapping(int count, int one_in, unsigned seed) {
  std::mt19937 generator(seed);
  std::normal_distribution<float> normal;
  std::vector<float> cells;
  std::vector<std::int32_t> labels;
  for (int row = 0; row < count; ++row) {
    labels.push_back(row % one_in == 0 ? 1 : 0);
    cells.push_back(normal(generator) + 1.5F * static_cast<float>(labels.back()));
  }
  return {1, 1, std::move(cells), std::move(labels), {"level"}};
}

inline Dataset overlapping_data(int rows, int one_in) {
  return {"overlapping", {"usual", "rare"}, overlapping(rows, one_in, 1), overlapping(2000, one_in, 2)};
}

inline Recipe table_recipe(Engine engine = Engine::automatic) {
  Recipe recipe = Recipe::preset("table");
  recipe.layers = {32};
  recipe.epochs = 30;
  recipe.engine = engine;
  if (engine == Engine::batch || engine == Engine::fused) recipe.precision = Precision::bf16;
  if (engine == Engine::sweep || engine == Engine::resident) {
    recipe.batch = 1;
    recipe.optimizer = {};
    recipe.rate.first = 0.01;
  }
  return recipe;
}

/// 4x4 images of one grey level, whose target is 100 times that level.
inline Dataset grey_data() {
  Split split{.height = 4, .width = 4, .pixels = {}, .labels = {}, .targets = {{}}};
  std::vector<std::uint8_t> pixels;
  for (int image = 0; image < 512; ++image) {
    pixels.insert(pixels.end(), 16, static_cast<std::uint8_t>(image / 2));
    split.targets[0].push_back(100.0 * pixels.back());
  }
  split.pixels = std::move(pixels);
  return {.name = "grey", .class_names = {}, .train = split, .test = {}, .target_names = {"level"}};
}

}  // namespace perceptile::test
