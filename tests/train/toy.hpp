// A problem that a tiny net learns in milliseconds.
#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "perceptile/perceptile.hpp"

namespace perceptile::test {

/// Noisy 4x4 images in which the label's row is somewhat brighter. They are the same on every machine.
inline Split toy_split(int count, unsigned seed) {
  std::mt19937 generator(seed);
  std::vector<std::uint8_t> pixels;
  std::vector<std::int32_t> labels;
  for (int image = 0; image < count; ++image) {
    labels.push_back(static_cast<std::int32_t>(generator() % 3));
    for (int pixel = 0; pixel < 16; ++pixel) {
      pixels.push_back(static_cast<std::uint8_t>(generator() % 180 + (pixel / 4 == labels.back() ? 75 : 0)));
    }
  }
  return {.height = 4, .width = 4, .pixels = std::move(pixels), .labels = std::move(labels)};
}

/// A CPU cuts an epoch of these into three slices, the last one short.
inline Dataset toy_data(unsigned seed = 1) {
  return {.name = "toy",
          .class_names = {"top", "upper", "lower"},
          .train = toy_split(1150, seed),
          .test = toy_split(200, seed + 100)};
}

inline Dataset toy_grouped_data() {
  Dataset data = toy_data();
  for (std::size_t i = 0; i < data.train.count(); ++i)
    data.train.groups.push_back(std::to_string(i * i % 23));
  return data;
}

inline Recipe toy_recipe() {
  Recipe recipe;
  recipe.layers = {5};
  recipe.loss = Loss::cross_entropy;
  recipe.input.height = recipe.input.width = 4;
  recipe.deformation.alpha = {1, 2};
  recipe.rate = {.first = 0.01, .last = 0.001};
  recipe.epochs = 4;
  return recipe;
}

inline Recipe toy_batch_recipe() {
  Recipe recipe = toy_recipe();
  recipe.batch = 100;
  recipe.optimizer = {.kind = Optimizer::Kind::adamw, .weight_decay = 0.05F};
  recipe.rate = {.first = 0.02, .last = 0, .decay = Schedule::Decay::linear, .warmup = 0.25};
  return recipe;
}

/// With all that came with format version 2.
inline Recipe toy_averaged_recipe() {
  Recipe recipe = toy_batch_recipe();
  recipe.input.deskew = true;
  recipe.holdout = {.count = 150, .fold = 2};
  recipe.weight_averaging = 0.75;
  return recipe;
}

inline std::vector<float> weights_of(const Model& model) {
  return {model.parameters().begin(), model.parameters().end()};
}

}  // namespace perceptile::test
