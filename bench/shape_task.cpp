#include "shape_task.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <random>
#include <span>
#include <utility>

#include "engine/recipe_names.hpp"
#include "reference/portable.hpp"
#include "train/classes.hpp"
#include "train/initial_net.hpp"
#include "util/files.hpp"

namespace perceptile::bench {
namespace {

/// Only this many classes have samples, so that even the narrowest net tells them apart in a few steps.
constexpr int max_prototypes = 4;
constexpr int min_rows = 32;
constexpr int noise_levels = 64;

double stable_rate(const NetShape& shape, const Recipe& recipe) {
  const double widest = std::ranges::max(shape.widths);
  if (recipe.optimizer.kind == Optimizer::Kind::adamw) return std::min(3e-3, 0.5 / widest);
  // The curvature of squared error grows with the classes, since each has a target far from 0.
  const double curvature = recipe.loss == Loss::squared_error ? std::max(shape.widths.back() / 10.0, 1.0) : 1;
  return std::min(0.02, 2 / widest) / curvature;
}

Recipe recipe_for(const NetShape& shape, const ShapesOptions& options, const Device& device) {
  Recipe recipe = Recipe::preset("table");
  recipe.layers.assign(shape.widths.begin() + 1, shape.widths.end() - 1);
  recipe.batch = shape.batch;
  recipe.activation = Activation::relu;
  recipe.loss = value_named(loss_names, options.loss, "loss");
  recipe.engine = value_named(engine_names, options.engine, "engine");
  recipe.precision = value_named(precision_names, options.precision, "precision");
  if (!device.is_cuda()) recipe.precision = Precision::fp32;
  if (value_named(optimizer_names, options.optimizer, "optimizer") == Optimizer::Kind::sgd)
    recipe.optimizer = {};
  recipe.rate.first = recipe.rate.last = stable_rate(shape, recipe);
  recipe.input.scale = 4;
  recipe.input.offset = -2;
  if (shape.has_images()) {
    recipe.input.height = shape.image_height;
    recipe.input.width = shape.image_width();
    recipe.deformation.enabled = options.deform;
  }
  recipe.validate();
  return recipe;
}

/// Enough to hide what an epoch costs beside its steps, within some milliseconds and megabytes.
int steps_for(const NetShape& shape, const Device& device) {
  const double values = 1.0 * shape.batch * shape.widths.front();
  // An update costs about as much as a hundred rows.
  const double work = static_cast<double>(Network{shape.widths}.parameter_count()) * (shape.batch + 100);
  const double by_size = std::max(0x1p22 / values, std::min(16.0, 0x1p25 / values));
  const double steps = std::min({by_size, (device.is_cuda() ? 5e11 : 2e9) / work, 512.0});
  return std::max(static_cast<int>(steps), ceil_div(min_rows, shape.batch));
}

/// An image is a grid of 4 by 4 flat patches, which a deformation leaves recognisable.
std::vector<std::uint8_t> draw_prototype(const NetShape& shape, std::mt19937_64& generator) {
  constexpr int patches = 4;
  std::vector<std::uint8_t> levels(shape.has_images() ? patches * patches : shape.widths.front());
  for (std::uint8_t& level : levels) level = generator() % (256 - noise_levels);
  if (!shape.has_images()) return levels;
  std::vector<std::uint8_t> image;
  for (int y = 0; y < shape.image_height; ++y) {
    for (int x = 0; x < shape.image_width(); ++x)
      image.push_back(levels[y * patches / shape.image_height * patches + x * patches / shape.image_width()]);
  }
  return image;
}

template <typename T>
void write_npy(const std::filesystem::path& file, const char* type, const std::string& extents,
               const std::vector<T>& values) {
  constexpr std::size_t header_bytes = 128;
  std::string header("\x93NUMPY\1\0\x76\0", 10);  // the version, and the 118 bytes that follow
  header += fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({})}}", type, extents);
  header.resize(header_bytes, ' ');
  header.back() = '\n';
  write_atomically(file, std::array{std::as_bytes(std::span(header)), std::as_bytes(std::span(values))});
}

}  // namespace

ShapeTask::ShapeTask(NetShape sizes, const ShapesOptions& options, const Device& device)
    : shape(std::move(sizes)),
      recipe(recipe_for(shape, options, device)),
      epoch_steps(steps_for(shape, device)),
      cycled_batches(std::min(epoch_steps, std::max(4, ceil_div(min_rows, shape.batch)))) {
  const int classes = shape.widths.back();
  const std::size_t width = shape.widths.front();
  std::mt19937_64 generator(1);
  std::vector<std::vector<std::uint8_t>> prototypes(std::min(classes, max_prototypes));
  for (auto& prototype : prototypes) prototype = draw_prototype(shape, generator);

  labels.resize(static_cast<std::size_t>(epoch_steps) * shape.batch);
  values.resize(labels.size() * width);
  for (std::size_t row = 0; row < labels.size(); ++row) {
    const std::size_t kind = row % prototypes.size();
    labels[row] = static_cast<std::int32_t>(kind * (classes - 1) / (prototypes.size() - 1));
    std::uint64_t noise = 0;
    for (std::size_t i = 0; i < width; ++i) {
      noise = i % 8 == 0 ? generator() : noise >> 8U;
      values[row * width + i] = prototypes[kind][i] + noise % noise_levels;
    }
  }
}

Model ShapeTask::initial_model() const {
  const Network network{shape.widths, recipe.activation, recipe.loss};
  const std::size_t columns = shape.has_images() ? 0 : shape.widths.front();
  const float deviation = 255 / recipe.input.scale;
  const Recipe sized = for_features(recipe, columns);
  return {network,         initial_weights(network, recipe.initialization, recipe.seed),
          sized.input,     numbered_classes(network.classes()),
          sized.to_json(), std::vector(columns, Feature{"", -recipe.input.offset * deviation, deviation})};
}

void ShapeTask::save(const std::filesystem::path& folder) const {
  const std::string sample = shape.has_images()
                                 ? fmt::format("{}, {}", shape.image_height, shape.image_width())
                                 : std::to_string(shape.widths.front());
  write_npy(folder / "x.npy", "|u1", fmt::format("{}, {}", labels.size(), sample), values);
  write_npy(folder / "labels.npy", "<i4", fmt::format("{},", labels.size()), labels);
}

}  // namespace perceptile::bench
