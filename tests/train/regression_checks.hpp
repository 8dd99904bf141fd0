#pragma once

#include "support/catch.hpp"
#include "train/tables.hpp"

namespace perceptile::test {

/// Under the scaled tanh, outputs that were squashed could not reach the largest targets.
inline void check_regression(const Device& device, Engine engine) {
  INFO(name_of(engine));
  Recipe recipe = table_recipe(engine);
  recipe.activation = Activation::scaled_tanh;
  const Dataset data = house_data();
  const Evaluation scores = evaluate(Trainer(recipe, device).fit(data), data, device);
  REQUIRE(scores.targets.size() == 2);
  CHECK(scores.targets[0].rmse < 25);  // of a deviation of 360
  CHECK(scores.targets[1].rmse > 0.85);
  CHECK(scores.targets[1].rmse < 1.15);

  recipe.input.height = recipe.input.width = 4;
  const Dataset images = grey_data();
  CHECK(evaluate(Trainer(recipe, device).fit(images), images, device).r2() > 0.995);
}

}  // namespace perceptile::test
