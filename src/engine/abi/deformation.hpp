// Between a recipe and the arguments of the ABI's deformation.
#pragma once

#include <cstdint>
#include <optional>

#include "perceptile/kernel_abi.h"
#include "reference/deform_abi.hpp"

namespace perceptile::abi {

using reference::from_abi;
using reference::to_abi;

/// A split, in the memory of whichever machine deforms it.
struct Images {
  const void* pixels;
  perceptile_type type;
  const std::int32_t* labels;
  std::int64_t count, height, width;
  bool digits;
};

/// How images become inputs.
struct Treatment {
  InputMapping grid;
  std::optional<int> epoch{};  ///< with one, they are shuffled and deformed as the recipe says
  bool alike = false;  ///< keeps the order, and asks for the draws of sample 0 for all, which the ABI cannot
};

/// The call that writes positions [first, first + rows) of the order to `output` and `labels`.
inline perceptile_deform_args deform_call(const Images& images, const Recipe& recipe,
                                          const Treatment& treatment, std::int64_t first, std::int64_t rows,
                                          perceptile_output output, std::int32_t* labels) {
  const InputMapping& grid = treatment.grid;
  return {
      .dims = {rows, images.height * images.width, std::int64_t{grid.height} * grid.width, 0, images.type},
      .images = images.pixels,
      .labels = images.labels,
      .output = output,
      .output_labels = labels,
      .count = images.count,
      .first = first,
      .height = images.height,
      .width = images.width,
      .grid_height = grid.height,
      .grid_width = grid.width,
      .seed = recipe.seed,
      .epoch = treatment.epoch.value_or(0),
      .shuffle = treatment.epoch && recipe.shuffle && !treatment.alike ? 1 : 0,
      .digits = images.digits && !treatment.alike ? 1 : 0,
      .scale = grid.scale,
      .offset = grid.offset,
      .deformation = to_abi(treatment.epoch ? recipe.deformation : Deformation{.enabled = false}),
      .interpolation = static_cast<std::int32_t>(grid.interpolation)};
}

}  // namespace perceptile::abi
