#include "train/preview.hpp"

#include "engine/cpu/deform.hpp"
#include "model/preparation.hpp"
#include "train/device_split.hpp"

namespace perceptile {

std::vector<float> epoch_inputs(const Recipe& recipe, const Split& images,
                                const std::vector<std::string>& class_names, int epoch) {
  const Split on_grid = needs_preparation(recipe.input) ? prepared(images, recipe.input) : images;
  std::vector<float> inputs(images.count() * recipe.input.height * recipe.input.width);
  cpu::deform({.split = &on_grid, .recipe = &recipe, .number = epoch, .digits = are_digits(class_names)}, 0,
              inputs);
  return inputs;
}

}  // namespace perceptile
