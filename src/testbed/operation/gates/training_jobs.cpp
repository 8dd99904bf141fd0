#include "testbed/operation/gates/training_jobs.hpp"

#include <algorithm>

#include "model/names.hpp"
#include "reference/portable.hpp"
#include "testbed/operation/gates/snapshot.hpp"

namespace perceptile::testbed::gates {

TrainingJob training_job(const KernelUnderTest& subject, const Recipe& recipe, std::size_t first,
                         std::size_t count) {
  const Dataset& data = *subject.options.data;
  Split slice = slice_of(data.train, first, count);
  TrainingJob job{.recipe = recipe.to_json(),
                  .height = slice.height,
                  .width = slice.width,
                  .labels = std::move(slice.labels),
                  .class_names = data.class_names};
  if (auto* bytes = std::get_if<std::vector<std::uint8_t>>(&slice.pixels)) {
    job.pixels = std::move(*bytes);
  } else {
    job.intensities = std::get<std::vector<float>>(std::move(slice.pixels));
  }
  return job;
}

std::optional<Recipe> recipe_for(KernelUnderTest& subject, int grid, const std::vector<int>& layers,
                                 int batch) {
  Recipe recipe;
  recipe.engine = Engine::step;
  recipe.precision = perceptile::Precision::fp32;
  recipe.seed = subject.seed;
  recipe.batch = batch;
  recipe.layers = layers;
  // A kink loosens the gate's bound, so such an activation is the last resort.
  auto activations = activation_names;
  std::ranges::stable_partition(activations,
                                [](const auto& one) { return !reference::info_of(one.value).kinked; });
  for (const int side : {grid, round_up(grid, 16)}) {
    recipe.input.height = recipe.input.width = side;
    // The paper's displacements, in proportion to the grid.
    const float share = static_cast<float>(side) / 29;
    recipe.deformation.alpha = {36 * share, 38 * share};
    for (const auto& [name, activation] : activations) {
      for (const Loss loss : {Loss::squared_error, Loss::cross_entropy}) {
        recipe.activation = activation;
        recipe.loss = loss;
        TrainingJob job = training_job(subject, recipe, 0, batch);
        if (subject.ask(job).launches > 0) return recipe;
      }
    }
    for (int& width : recipe.layers) width = round_up(width, subject.on_gpu() ? 256 : 64);
  }
  return {};
}

}  // namespace perceptile::testbed::gates
