#include "testbed/gates/lessons.hpp"

#include "reference/portable.hpp"
#include "testbed/snapshot.hpp"

namespace perceptile::testbed::gates {

Lesson lesson_of(const Trial& trial, const Recipe& recipe, std::size_t first, std::size_t count) {
  const Dataset& data = *trial.options.data;
  Split slice = slice_of(data.train, first, count);
  Lesson lesson{recipe.to_json(), {}, slice.height, slice.width, {}, {}, std::move(slice.labels),
                data.class_names};
  if (auto* bytes = std::get_if<std::vector<std::uint8_t>>(&slice.pixels)) {
    lesson.pixels = std::move(*bytes);
  } else {
    lesson.intensities = std::get<std::vector<float>>(std::move(slice.pixels));
  }
  return lesson;
}

std::optional<Recipe> recipe_for(Trial& trial, int grid, const std::vector<int>& layers, int batch) {
  Recipe recipe;
  recipe.engine = Engine::step;
  recipe.precision = perceptile::Precision::fp32;
  recipe.seed = trial.seed;
  recipe.batch = batch;
  recipe.layers = layers;
  for (const int side : {grid, round_up(grid, 16)}) {
    recipe.input.height = recipe.input.width = side;
    // The paper's displacements, in proportion to the grid.
    const float share = static_cast<float>(side) / 29;
    recipe.deformation.alpha = {36 * share, 38 * share};
    for (const Activation activation :
         {Activation::scaled_tanh, Activation::silu, Activation::tanh, Activation::relu}) {
      for (const Loss loss : {Loss::squared_error, Loss::cross_entropy}) {
        recipe.activation = activation;
        recipe.loss = loss;
        Lesson lesson = lesson_of(trial, recipe, 0, batch);
        if (trial.ask(lesson).launches > 0) return recipe;
      }
    }
    for (int& width : recipe.layers) width = round_up(width, trial.on_gpu() ? 256 : 64);
  }
  return {};
}

}  // namespace perceptile::testbed::gates
