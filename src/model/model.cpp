#include "perceptile/model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "model/features.hpp"
#include "model/preparation.hpp"
#include "model/samples.hpp"
#include "perceptile/error.hpp"
#include "reference/deform.hpp"
#include "reference/loss.hpp"

namespace perceptile {
namespace {

/// One unit's value in each of a few rows. With the rows side by side the compiler can vectorise a layer
/// without reordering a sum, so a row's scores do not depend on the rows that come with it.
constexpr std::size_t lane_count = 16;
using Lanes = std::array<float, lane_count>;

std::vector<Lanes> forward(std::span<const Lanes> inputs, std::span<const float> weights,
                           std::span<const float> biases, Activation activation) {
  std::vector<Lanes> outputs(biases.size());
  for (std::size_t out = 0; out < outputs.size(); ++out) {
    Lanes sums;
    sums.fill(biases[out]);
    for (std::size_t in = 0; in < inputs.size(); ++in) {
      const float weight = weights[out * inputs.size() + in];
      for (std::size_t lane = 0; lane < lane_count; ++lane) sums[lane] += inputs[in][lane] * weight;
    }
    reference::activation_forward(lane_count, activation, sums.data(), outputs[out].data());
  }
  return outputs;
}

void expect(std::size_t got, std::size_t wanted, const std::string& what) {
  if (got == wanted) return;
  throw Error(fmt::format("the net needs {} {}, but there are {}", wanted, what, got));
}

}  // namespace

void Framing::validate() const {
  if (std::min(height, width) < 1 || std::max(height, width) > longest_side) {
    throw Error(fmt::format("a framing's height and width must be from 1 to {}", longest_side));
  }
  const auto is_share = [](float value) { return value >= 0 && value <= 1; };
  if (!is_share(extent) || extent == 0) throw Error("a framing's extent must be above 0 and at most 1");
  if (!is_share(2 * stroke)) throw Error("a framing's stroke must be from 0 to 0.5");
  if (!std::ranges::all_of(centre, is_share)) throw Error("a framing's centre must be from 0 to 1");
}

Model::Model(Network network, std::vector<float> parameters, InputMapping input,
             std::vector<std::string> class_names, std::string recipe_json, std::vector<Feature> features)
    : network_(std::move(network)),
      parameters_(std::move(parameters)),
      input_(input),
      class_names_(std::move(class_names)),
      recipe_json_(std::move(recipe_json)),
      features_(std::move(features)),
      input_kind_(stored_input_kind(input_, features_)) {
  if (network_.layers() < 1 || std::ranges::min(network_.widths) < 1) {
    throw Error("a net needs at least one layer, and at least one unit in each");
  }
  if (input_.height < 1 || input_.width < 1 || !std::isfinite(input_.scale) ||
      !std::isfinite(input_.offset)) {
    throw Error("the input mapping needs a positive size, and a finite scale and offset");
  }
  check_preparation(input_);
  expect(parameters_.size(), network_.parameter_count(), "parameters");
  expect(static_cast<std::size_t>(input_.height) * input_.width, network_.inputs(),
         "pixels in its input grid");
  expect(class_names_.size(), network_.classes(), "class names");
  if (!features_.empty() && input_ != plain_input(static_cast<int>(features_.size()))) {
    throw Error(
        "a net of plain features needs one for each input, and an input mapping that changes nothing");
  }
  for (const Feature& feature : features_) {
    if (!std::isfinite(feature.mean) || !std::isfinite(feature.deviation) || feature.deviation <= 0) {
      throw Error("each feature needs a finite mean and a positive deviation");
    }
  }
}

void Model::set_framing(const std::optional<Framing>& framing) {
  if (framing && input_kind_ == InputKind::table) throw Error("a net of plain features has no framing");
  if (framing) framing->validate();
  framing_ = framing;
}

std::vector<float> Model::inputs_for(const Split& split) const {
  require_input_kind(split, *this);
  if (split.is_table()) return std::get<std::vector<float>>(standardised(split, features_).pixels);

  const std::size_t rows = whole_samples(split);
  const Split on_grid = needs_preparation(input_) ? prepared(split, input_) : Split{};
  const Split& images = needs_preparation(input_) ? on_grid : split;
  const std::size_t area = static_cast<std::size_t>(images.height) * images.width;
  const std::size_t width = network_.inputs();
  const auto map = [&]<typename Pixel>(const std::vector<Pixel>& pixels) {
    std::vector<float> inputs(rows * width);
    for (std::size_t row = 0; row < rows; ++row) {
      const reference::Image<Pixel> image{&pixels[row * area], images.height, images.width};
      reference::deform(image, input_, {.enabled = false}, {}, false, &inputs[row * width]);
    }
    return inputs;
  };
  return std::visit(map, images.pixels);
}

std::vector<float> Model::scores(std::span<const float> inputs) const {
  const std::size_t width = network_.inputs();
  if (inputs.size() % width != 0) {
    throw Error(fmt::format("{} inputs are not whole rows of {}", inputs.size(), width));
  }
  const std::size_t rows = inputs.size() / width;
  std::vector<float> result;
  result.reserve(rows * network_.classes());
  for (std::size_t first = 0; first < rows; first += lane_count) {
    const std::size_t lanes = std::min(lane_count, rows - first);
    std::vector<Lanes> units(width);
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      for (std::size_t in = 0; in < width; ++in) units[in][lane] = inputs[(first + lane) * width + in];
    }
    for (int layer = 0; layer < network_.layers(); ++layer) {
      const bool hidden = layer + 1 < network_.layers();
      units = forward(units, parameters().subspan(network_.weight_offset(layer)),
                      parameters().subspan(network_.bias_offset(layer), network_.outputs(layer)),
                      hidden ? network_.activation : Activation::identity);
    }
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      for (const Lanes& unit : units) result.push_back(unit[lane]);
    }
  }
  return result;
}

std::vector<std::int32_t> Model::predict(std::span<const float> inputs) const {
  const std::vector<float> all = scores(inputs);
  const std::size_t classes = network_.classes();
  std::vector<std::int32_t> best(all.size() / classes);
  for (std::size_t row = 0; row < best.size(); ++row) {
    best[row] = reference::best_class(network_.classes(), &all[row * classes]);
  }
  return best;
}

}  // namespace perceptile
