// A Model as a safetensors file. docs/reference/formats.md describes it for other programs.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "model/names.hpp"
#include "model/preparation.hpp"
#include "model/safetensors.hpp"
#include "perceptile/error.hpp"
#include "perceptile/model.hpp"
#include "util/files.hpp"

namespace perceptile {
namespace {

using nlohmann::json;
using safetensors::Shape;

/// A model gets the first version that can hold it, so only a reader that would feed it wrongly refuses it.
constexpr int pictures_version = 1;
constexpr int features_version = 2;
constexpr int preparation_version = 3;
constexpr int interpolation_version = 4;
constexpr int groups_version = 4;  // an earlier reader would score it on a holdout that it has trained on

std::string weight_name(int layer) { return fmt::format("layers.{}.weight", layer); }
std::string bias_name(int layer) { return fmt::format("layers.{}.bias", layer); }

void require_finite(std::span<const float> parameters) {
  if (!std::ranges::all_of(parameters, [](float value) { return std::isfinite(value); })) {
    throw Error("some of the model's weights are not finite (NaN or infinity)");
  }
}

safetensors::Tensors views_of(const Network& net, std::span<const float> parameters) {
  safetensors::Tensors tensors;
  for (int layer = 0; layer < net.layers(); ++layer) {
    const std::size_t inputs = net.inputs(layer);
    const std::size_t outputs = net.outputs(layer);
    tensors[weight_name(layer)] =
        safetensors::view(parameters.subspan(net.weight_offset(layer), outputs * inputs), {outputs, inputs});
    tensors[bias_name(layer)] = safetensors::view(parameters.subspan(net.bias_offset(layer), outputs));
  }
  return tensors;
}

/// Checks that the tensors are those of a net and nothing else.
std::vector<int> widths_of(const safetensors::Tensors& tensors) {
  std::vector<int> widths;
  int layer = 0;
  for (; layer == 0 || tensors.contains(weight_name(layer)); ++layer) {
    const auto shape_of = [&](const std::string& name) {
      if (!tensors.contains(name))
        throw Error(fmt::format("not a Perceptile model: it has no tensor '{}'", name));
      return tensors.at(name).shape;
    };
    const Shape weight = shape_of(weight_name(layer));
    const Shape bias = shape_of(bias_name(layer));
    const bool fits = weight.size() == 2 && bias == Shape{weight[0]} &&
                      std::in_range<int>(std::max(weight[0], weight[1])) &&
                      (layer == 0 || std::cmp_equal(weight[1], widths.back()));
    if (!fits) {
      throw Error(fmt::format("the shapes of layer {}, {} and {}, do not fit each other or the layer below",
                              layer, safetensors::to_string(weight), safetensors::to_string(bias)));
    }
    if (layer == 0) widths.push_back(static_cast<int>(weight[1]));
    widths.push_back(static_cast<int>(weight[0]));
  }
  if (std::cmp_not_equal(tensors.size(), 2 * layer)) {
    throw Error(fmt::format("it has tensors other than the weights and biases of layers 0 to {}", layer - 1));
  }
  return widths;
}

int parse_side(double value, const std::string& what) {
  if (value < 1 || value > std::numeric_limits<int>::max() || value != std::floor(value)) {
    throw Error(fmt::format("{} is not a positive whole number", what));
  }
  return static_cast<int>(value);
}

InputMapping parse_input(const std::string& text) {
  const json fields = json::parse(text, nullptr, /*allow_exceptions=*/false);
  const auto number = [&](const char* key) {
    if (!fields.contains(key) || !fields[key].is_number()) {
      throw Error(fmt::format("the metadata entry 'input' has no number '{}'", key));
    }
    return fields[key].get<double>();
  };
  const auto columns = [&](const char* key) {
    return !fields.contains(key) || number(key) == 0
               ? 0
               : parse_side(number(key), fmt::format("the input's {}", key));
  };
  if (fields.contains("deskew") && !fields["deskew"].is_boolean())
    throw Error("the input's deskew is not true or false");
  if (fields.contains("interpolation") && !fields["interpolation"].is_string())
    throw Error("the input's interpolation is not a name");
  return {.height = parse_side(number("height"), "the input's height"),
          .width = parse_side(number("width"), "the input's width"),
          .scale = static_cast<float>(number("scale")),
          .offset = static_cast<float>(number("offset")),
          .padding = columns("padding"),
          .deskew = fields.value("deskew", false),
          .ink_width = columns("ink_width"),
          .interpolation =
              value_named(interpolation_names, fields.value("interpolation", "bilinear"), "interpolation")};
}

std::vector<std::string> parse_class_names(const std::string& text) {
  const json names = json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!names.is_array() || !std::ranges::all_of(names, [](const json& name) { return name.is_string(); })) {
    throw Error("the metadata entry 'class_names' is not a list of strings");
  }
  return names.get<std::vector<std::string>>();
}

std::vector<Feature> parse_features(const std::string& text) {
  const json list = json::parse(text, nullptr, /*allow_exceptions=*/false);
  const auto is_feature = [](const json& item) {
    return item.is_object() && item.contains("name") && item["name"].is_string() && item.contains("mean") &&
           item["mean"].is_number() && item.contains("deviation") && item["deviation"].is_number();
  };
  if (!list.is_array() || list.empty() || !std::ranges::all_of(list, is_feature)) {
    throw Error("the metadata entry 'features' is not a list of names, means and deviations");
  }
  std::vector<Feature> features;
  for (const json& item : list) {
    features.push_back(
        {item["name"].get<std::string>(), item["mean"].get<float>(), item["deviation"].get<float>()});
  }
  return features;
}

Framing parse_framing(const std::string& text) try {
  const json fields = json::parse(text);
  return {.kind = value_named(framing_names, fields.at("kind").get<std::string>(), "framing"),
          .height = parse_side(fields.at("height"), "the framing's height"),
          .width = parse_side(fields.at("width"), "the framing's width"),
          .extent = fields.at("extent"),
          .stroke = fields.at("stroke"),
          .centre = fields.at("centre")};
} catch (const json::exception& error) {
  throw Error(std::string("the metadata entry 'framing' cannot be read: ") + error.what());
}

json framing_json(const Framing& framing) {
  return {{"kind", name_of(framing_names, framing.kind)},
          {"height", framing.height},
          {"width", framing.width},
          {"extent", framing.extent},
          {"stroke", framing.stroke},
          {"centre", framing.centre}};
}

}  // namespace

void Model::save(const std::filesystem::path& file) const {
  json input{
      {"height", input_.height}, {"width", input_.width}, {"scale", input_.scale}, {"offset", input_.offset}};
  json features;
  for (const auto& [name, mean, deviation] : features_) {
    features.push_back({{"name", name}, {"mean", mean}, {"deviation", deviation}});
  }
  int version = features_.empty() ? pictures_version : features_version;
  if (needs_preparation(input_)) {
    input.update({{"padding", input_.padding}, {"deskew", input_.deskew}, {"ink_width", input_.ink_width}});
    version = preparation_version;
  }
  if (input_.interpolation != Interpolation::bilinear) {
    input["interpolation"] = name_of(interpolation_names, input_.interpolation);
    version = interpolation_version;
  }
  if (!groups_digest_.empty()) version = groups_version;
  safetensors::Metadata metadata{{"format_version", std::to_string(version)}, {"input", input.dump()}};
  naming("cannot write " + file.string(), [&] {
    require_finite(parameters_);
    metadata["activation"] = name_of(activation_names, network_.activation);
    metadata["loss"] = name_of(loss_names, network_.loss);
    try {
      metadata["class_names"] = json(class_names_).dump();
      if (!features_.empty()) metadata["features"] = features.dump();
    } catch (const json::type_error&) {
      throw Error("a class name or a feature's name is not UTF-8");
    }
  });
  if (framing_) metadata["framing"] = framing_json(*framing_).dump();
  if (!groups_digest_.empty()) metadata["groups_digest"] = groups_digest_;
  if (!recipe_json_.empty()) metadata["recipe"] = recipe_json_;
  safetensors::save(file, views_of(network_, parameters_), metadata);
}

Model Model::load(const std::filesystem::path& file) {
  const safetensors::File stored(file, interpolation_version);
  std::vector<int> widths = naming(file.string(), [&] { return widths_of(stored.tensors()); });
  std::vector<float> parameters;
  for (int layer = 0; layer + 1 < std::ssize(widths); ++layer) {
    for (const std::string& name : {weight_name(layer), bias_name(layer)}) {
      const std::vector<float> values = stored.values<float>(name);
      parameters.insert(parameters.end(), values.begin(), values.end());
    }
  }
  return naming(file.string(), [&] {
    const safetensors::Metadata& metadata = stored.metadata();
    for (const std::string key : {"format_version", "activation", "loss", "input", "class_names"}) {
      if (!metadata.contains(key))
        throw Error(fmt::format("not a Perceptile model: its metadata has no '{}'", key));
    }
    require_finite(parameters);
    Model model(
        {std::move(widths), value_named(activation_names, metadata.at("activation"), "activation"),
         value_named(loss_names, metadata.at("loss"), "loss")},
        std::move(parameters), parse_input(metadata.at("input")),
        parse_class_names(metadata.at("class_names")),
        metadata.contains("recipe") ? metadata.at("recipe") : "",
        metadata.contains("features") ? parse_features(metadata.at("features")) : std::vector<Feature>());
    if (metadata.contains("framing")) model.set_framing(parse_framing(metadata.at("framing")));
    if (metadata.contains("groups_digest")) model.set_groups_digest(metadata.at("groups_digest"));
    return model;
  });
}

}  // namespace perceptile
