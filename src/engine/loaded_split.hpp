// Samples in a device's memory, and how a pass presents them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "perceptile/dataset.hpp"
#include "perceptile/kernel_abi.h"
#include "reference/deform_abi.hpp"
#include "reference/random.hpp"
#include "reference/targets.hpp"

namespace perceptile {

/// On the CPU it points into the host's arrays, which must outlive it.
struct LoadedSplit {
  /// Images stay as they were stored, and become inputs a batch at a time.
  struct Images {
    perceptile_type type;
    int height;
    int width;
    bool digits;  ///< class k is the digit k, so 1 and 7 get the narrow angle
  };

  std::int64_t count = 0;
  std::optional<Images>
      images{};  ///< without them it is a table, whose rows of floats are the net's inputs as they are
  std::shared_ptr<const void> values{};
  reference::Targets targets{};  ///< images need labels even beside floats, for the deformation's sake
  std::shared_ptr<const void> label_memory{};
  std::shared_ptr<const void> target_memory{};

  /// A view of the host's arrays.
  static LoadedSplit of_images(const Split& split, bool digits) {
    const bool floats = std::holds_alternative<std::vector<float>>(split.pixels);
    const void* pixels = std::visit([](const auto& all) -> const void* { return all.data(); }, split.pixels);
    return {.count = std::ssize(split.labels),
            .images = Images{.type = floats ? PERCEPTILE_FP32 : PERCEPTILE_UINT8,
                             .height = split.height,
                             .width = split.width,
                             .digits = digits},
            .values = {std::shared_ptr<void>(), pixels},
            .targets = split.labels};
  }
};

struct Presentation {
  std::optional<int>
      epoch{};  ///< with one, the samples are shuffled, and images deformed, as the recipe says
  bool alike =
      false;  ///< keeps the order, and gives every image the draws of sample 0, which the ABI cannot ask for

  [[nodiscard]] reference::SampleOrder order(const Recipe& recipe, std::int64_t count) const {
    return {.seed = recipe.seed,
            .epoch = static_cast<std::uint32_t>(epoch.value_or(0)),
            .count = static_cast<std::uint32_t>(count),
            .shuffle = epoch && recipe.shuffle && !alike};
  }
};

/// The call that writes positions [first, first + rows) of a split of images to `output` and `labels`.
inline perceptile_deform_args deform_call(const LoadedSplit& split, const Recipe& recipe,
                                          const Presentation& presentation, std::int64_t first,
                                          std::int64_t rows, perceptile_output output, std::int32_t* labels) {
  const LoadedSplit::Images& images = split.images.value();
  const InputMapping& grid = recipe.input;
  return {.dims = {.rows = rows,
                   .inputs = std::int64_t{images.height} * images.width,
                   .outputs = std::int64_t{grid.height} * grid.width,
                   .activation = PERCEPTILE_IDENTITY,
                   .variant = images.type},
          .images = split.values.get(),
          .labels = split.targets.labels,
          .output = output,
          .output_labels = labels,
          .count = split.count,
          .first = first,
          .height = images.height,
          .width = images.width,
          .grid_height = grid.height,
          .grid_width = grid.width,
          .seed = recipe.seed,
          .epoch = presentation.epoch.value_or(0),
          .shuffle = presentation.order(recipe, split.count).shuffle ? 1 : 0,
          .digits = images.digits && !presentation.alike ? 1 : 0,
          .scale = grid.scale,
          .offset = grid.offset,
          .deformation =
              reference::to_abi(presentation.epoch ? recipe.deformation : Deformation{.enabled = false}),
          .interpolation = static_cast<std::int32_t>(grid.interpolation)};
}

}  // namespace perceptile
