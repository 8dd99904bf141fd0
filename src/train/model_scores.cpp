// A Model's own predictions. They are here, above the engines, so that they share the CPU's inference.
#include <fmt/format.h>

#include "engine/cpu/infer.hpp"
#include "engine/host_matrix.hpp"
#include "model/features.hpp"
#include "perceptile/error.hpp"
#include "perceptile/model.hpp"
#include "reference/loss.hpp"
#include "util/cores.hpp"

namespace perceptile {
namespace {

std::int64_t whole_rows(std::span<const float> inputs, std::size_t width) {
  if (inputs.size() % width != 0)
    throw Error(fmt::format("{} inputs are not whole rows of {}", inputs.size(), width));
  return static_cast<std::int64_t>(inputs.size() / width);
}

}  // namespace

std::vector<float> Model::scores(std::span<const float> inputs) const {
  const std::int64_t rows = whole_rows(inputs, network_.inputs());
  std::vector<cpu::DenseLayer> layers;
  layers.reserve(network_.layers());
  for (int layer = 0; layer < network_.layers(); ++layer) {
    layers.push_back({.weights = &parameters_[network_.weight_offset(layer)],
                      .pitch = network_.inputs(layer),
                      .bias = &parameters_[network_.bias_offset(layer)],
                      .bias_pitch = 1,
                      .inputs = network_.inputs(layer),
                      .units = network_.outputs(layer)});
  }
  std::vector<float> result(rows * network_.classes());
  cpu::infer(layers, network_.activation, on_host(inputs.data(), rows, network_.inputs()),
             on_host(result.data(), rows, network_.classes()), default_threads());
  return result;
}

std::vector<std::int32_t> Model::predict(std::span<const float> inputs) const {
  if (is_regression()) throw Error("a regression has no classes; ask for its `values`");
  const std::int64_t width = network_.inputs();
  const std::int64_t classes = network_.classes();
  std::vector<std::int32_t> best(whole_rows(inputs, width));
  // In chunks, so that the memory does not grow with rows times classes.
  for_even_chunks(std::ssize(best), (1 << 22) / classes, [&](std::int64_t first, std::int64_t rows) {
    const std::vector<float> some = scores(inputs.subspan(first * width, rows * width));
    for (std::int64_t row = 0; row < rows; ++row)
      best[first + row] = reference::best_class(classes, &some[row * classes]);
  });
  return best;
}

std::vector<double> Model::values(std::span<const float> inputs) const {
  if (!is_regression()) throw Error("a classifier has no targets; ask it to `predict`");
  return unscaled_targets(scores(inputs), targets_);
}

}  // namespace perceptile
