#include "model/model_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "model/names.hpp"
#include "model/pipeline_json.hpp"
#include "model/preparation.hpp"
#include "perceptile/error.hpp"
#include "util/files.hpp"

namespace perceptile {
namespace {

using nlohmann::json;
using safetensors::Shape;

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
  const auto of_net = [](const auto& entry) { return !entry.first.starts_with(optimizer_prefix); };
  if (std::ranges::count_if(tensors, of_net) != std::ptrdiff_t{2} * layer) {
    throw Error(fmt::format("it has tensors other than the weights and biases of layers 0 to {}", layer - 1));
  }
  return widths;
}

std::vector<std::string> parse_class_names(const std::string& text) {
  const json names = json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!names.is_array() || !std::ranges::all_of(names, [](const json& name) { return name.is_string(); })) {
    throw Error("the metadata entry 'class_names' is not a list of strings");
  }
  return names.get<std::vector<std::string>>();
}

/// The first that can hold the model, so only a reader that would feed it wrongly refuses it.
int version_for(const Model& model) {
  const auto is_number = [](const Feature& feature) {
    return feature.categories.empty() && !feature.marks_gaps;
  };
  // Without its groups, an earlier reader would score it on a holdout that it has trained on.
  if (model.input().interpolation != Interpolation::bilinear || !model.groups_digest().empty() ||
      model.is_regression() || !std::ranges::all_of(model.features(), is_number))
    return 4;
  if (needs_preparation(model.input())) return 3;
  return model.features().empty() ? 1 : 2;
}

}  // namespace

ModelFile file_of(const Model& model) {
  require_finite(model.parameters());
  safetensors::Metadata metadata{{"format_version", std::to_string(version_for(model))},
                                 {"input", pipeline_json::write(model.input())}};
  metadata["activation"] = name_of(activation_names, model.network().activation);
  metadata["loss"] = name_of(loss_names, model.network().loss);
  try {
    metadata["class_names"] = json(model.class_names()).dump();
    if (!model.features().empty()) metadata["features"] = pipeline_json::write(model.features());
    if (model.is_regression()) metadata["targets"] = pipeline_json::write(model.targets());
    if (model.format() != InputFormat{.framing = model.framing()})
      metadata["input_format"] = pipeline_json::write(model.format());
  } catch (const json::type_error&) {
    throw Error("the name of a class, a column or a category is not UTF-8");
  }
  if (const std::optional<Framing>& framing = model.framing())
    metadata["framing"] = pipeline_json::write(*framing);
  if (!model.groups_digest().empty()) metadata["groups_digest"] = model.groups_digest();
  if (!model.recipe_json().empty()) metadata["recipe"] = model.recipe_json();
  return {views_of(model.network(), model.parameters()), std::move(metadata)};
}

void Model::save(const std::filesystem::path& file) const {
  const ModelFile content = naming("cannot write " + file.string(), [&] { return file_of(*this); });
  safetensors::save(file, content.tensors, content.metadata);
}

Model Model::load(const std::filesystem::path& file) {
  return model_in(safetensors::File(file, newest_model_version));
}

Model model_in(const safetensors::File& stored) {
  std::vector<int> widths = naming(stored.name(), [&] { return widths_of(stored.tensors()); });
  std::vector<float> parameters;
  for (int layer = 0; layer + 1 < std::ssize(widths); ++layer) {
    for (const std::string& name : {weight_name(layer), bias_name(layer)}) {
      const std::vector<float> values = stored.values<float>(name);
      parameters.insert(parameters.end(), values.begin(), values.end());
    }
  }
  return naming(stored.name(), [&] {
    const safetensors::Metadata& metadata = stored.metadata();
    for (const std::string key : {"format_version", "activation", "loss", "input", "class_names"}) {
      if (!metadata.contains(key))
        throw Error(fmt::format("not a Perceptile model: its metadata has no '{}'", key));
    }
    require_finite(parameters);
    const auto features = [&](const char* key) {
      return metadata.contains(key) ? pipeline_json::read_features(metadata.at(key), key)
                                    : std::vector<Feature>();
    };
    Model model({std::move(widths), value_named(activation_names, metadata.at("activation"), "activation"),
                 value_named(loss_names, metadata.at("loss"), "loss"),
                 metadata.contains("targets") ? Task::regress : Task::classify},
                std::move(parameters), pipeline_json::read_input(metadata.at("input")),
                parse_class_names(metadata.at("class_names")),
                metadata.contains("recipe") ? metadata.at("recipe") : "", features("features"),
                features("targets"));
    if (metadata.contains("input_format"))
      model.set_format(pipeline_json::read_format(metadata.at("input_format")));
    if (metadata.contains("framing")) model.set_framing(pipeline_json::read_framing(metadata.at("framing")));
    if (metadata.contains("groups_digest")) model.set_groups_digest(metadata.at("groups_digest"));
    return model;
  });
}

}  // namespace perceptile
