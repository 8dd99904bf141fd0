#include "perceptile/model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "model/features.hpp"
#include "model/preparation.hpp"
#include "model/samples.hpp"
#include "perceptile/error.hpp"
#include "reference/deform.hpp"

namespace perceptile {
namespace {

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
             std::vector<std::string> class_names, std::string recipe_json, std::vector<Feature> features,
             std::vector<Feature> targets)
    : network_(std::move(network)),
      parameters_(std::move(parameters)),
      input_(input),
      class_names_(std::move(class_names)),
      recipe_json_(std::move(recipe_json)),
      features_(std::move(features)),
      targets_(std::move(targets)),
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
  if (!features_.empty() && input_ != plain_input(input_count(features_))) {
    throw Error("a net of plain features needs just their inputs, and an input mapping that changes nothing");
  }
  const bool regression = network_.task == Task::regress;
  expect(targets_.size(), regression ? network_.classes() : 0, "targets");
  if (regression && network_.loss == Loss::cross_entropy)
    throw Error("a regression cannot have cross-entropy");
  if (!regression && is_robust(network_.loss)) throw Error("the L1 and Huber losses need a regression");
  const auto is_sound = [](const Feature& feature) {
    return std::isfinite(feature.mean) && std::isfinite(feature.deviation) && feature.deviation > 0;
  };
  if (!std::ranges::all_of(features_, is_sound) || !std::ranges::all_of(targets_, is_sound))
    throw Error("each feature and each target needs a finite mean and a positive deviation");
}

void Model::set_format(InputFormat format) {
  if (format.framing && input_kind_ == InputKind::table)
    throw Error("a net of plain features has no framing");
  if (format.framing) format.framing->validate();
  if (std::min({format.height, format.width, format.columns}) < 0 ||
      std::max(format.height, format.width) > Framing::longest_side)
    throw Error("an input format's height, width or number of columns is out of range");
  if (format.range && !std::isnormal(format.range->ink - format.range->background))
    throw Error("an input format's range needs two different, finite levels");
  format_ = std::move(format);
}

void Model::set_framing(const std::optional<Framing>& framing) {
  InputFormat format = format_;
  format.framing = framing;
  set_format(std::move(format));
}

std::vector<float> Model::inputs_for(const Split& split) const {
  require_input_kind(split, *this);
  if (split.is_table()) return std::get<std::vector<float>>(encoded(split, features_).pixels);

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

}  // namespace perceptile
