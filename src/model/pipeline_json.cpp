#include "model/pipeline_json.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "model/names.hpp"
#include "model/preparation.hpp"
#include "perceptile/error.hpp"

namespace perceptile::pipeline_json {
namespace {

using nlohmann::json;

int parse_side(double value, const std::string& what) {
  if (value < 1 || value > std::numeric_limits<int>::max() || value != std::floor(value)) {
    throw Error(fmt::format("{} is not a positive whole number", what));
  }
  return static_cast<int>(value);
}

/// 0 if the key is absent.
int parse_count(const json& fields, const char* key, const std::string& owner) {
  const double value = fields.value(key, 0.0);
  return value == 0 ? 0 : parse_side(value, fmt::format("the {}'s {}", owner, key));
}

auto parse_entry(const std::string& text, const char* entry, auto decode) try {
  return decode(json::parse(text));
} catch (const json::exception& error) {
  throw Error(fmt::format("the metadata entry '{}' cannot be read: {}", entry, error.what()));
}

}  // namespace

std::string write(const InputMapping& input) {
  json fields{
      {"height", input.height}, {"width", input.width}, {"scale", input.scale}, {"offset", input.offset}};
  if (needs_preparation(input))
    fields.update({{"padding", input.padding}, {"deskew", input.deskew}, {"ink_width", input.ink_width}});
  if (input.interpolation != Interpolation::bilinear)
    fields["interpolation"] = name_of(interpolation_names, input.interpolation);
  return fields.dump();
}

InputMapping read_input(const std::string& text) {
  return parse_entry(text, "input", [](const json& fields) {
    for (const char* key : {"height", "width", "scale", "offset"}) {
      if (!fields.contains(key) || !fields[key].is_number())
        throw Error(fmt::format("the metadata entry 'input' has no number '{}'", key));
    }
    if (!fields.value("deskew", json(false)).is_boolean())
      throw Error("the input's deskew is not true or false");
    if (!fields.value("interpolation", json("")).is_string())
      throw Error("the input's interpolation is not a name");
    return InputMapping{.height = parse_side(fields.at("height"), "the input's height"),
                        .width = parse_side(fields.at("width"), "the input's width"),
                        .scale = fields.at("scale"),
                        .offset = fields.at("offset"),
                        .padding = parse_count(fields, "padding", "input"),
                        .deskew = fields.value("deskew", false),
                        .ink_width = parse_count(fields, "ink_width", "input"),
                        .interpolation = value_named(
                            interpolation_names, fields.value("interpolation", "bilinear"), "interpolation")};
  });
}

std::string write(const std::vector<Feature>& features) {
  json list = json::array();
  for (const Feature& feature : features) {
    json item{{"name", feature.name}, {"mean", feature.mean}, {"deviation", feature.deviation}};
    if (!feature.categories.empty()) item["categories"] = feature.categories;
    if (feature.marks_gaps) item["marks_gaps"] = true;
    list.push_back(std::move(item));
  }
  return list.dump();
}

std::vector<Feature> read_features(const std::string& text, const char* entry) {
  return parse_entry(text, entry, [&](const json& list) {
    const auto is_whole = [](const json& item) {
      return item.contains("name") && item.contains("mean") && item.contains("deviation");
    };
    if (!list.is_array() || list.empty() || !std::ranges::all_of(list, is_whole))
      throw Error(fmt::format("the metadata entry '{}' is not a list of names, means and deviations", entry));
    std::vector<Feature> features;
    for (const json& item : list) {
      features.push_back({.name = item.at("name"),
                          .mean = item.at("mean"),
                          .deviation = item.at("deviation"),
                          .categories = item.value("categories", std::vector<std::string>()),
                          .marks_gaps = item.value("marks_gaps", false)});
    }
    return features;
  });
}

std::string write(const Framing& framing) {
  return json{{"kind", name_of(framing_names, framing.kind)},
              {"height", framing.height},
              {"width", framing.width},
              {"extent", framing.extent},
              {"stroke", framing.stroke},
              {"centre", framing.centre}}
      .dump();
}

Framing read_framing(const std::string& text) {
  return parse_entry(text, "framing", [](const json& fields) {
    return Framing{.kind = value_named(framing_names, fields.at("kind").get<std::string>(), "framing"),
                   .height = parse_side(fields.at("height"), "the framing's height"),
                   .width = parse_side(fields.at("width"), "the framing's width"),
                   .extent = fields.at("extent"),
                   .stroke = fields.at("stroke"),
                   .centre = fields.at("centre")};
  });
}

std::string write(const InputFormat& format) {
  json fields{{"height", format.height},
              {"width", format.width},
              {"picture_files", format.picture_files},
              {"label_columns", format.label_columns},
              {"unused_columns", format.unused_columns},
              {"columns", format.columns}};
  if (format.transposed) fields["transposed"] = *format.transposed;
  if (format.range) fields.update({{"background", format.range->background}, {"ink", format.range->ink}});
  return fields.dump();
}

InputFormat read_format(const std::string& text) {
  return parse_entry(text, "input_format", [](const json& fields) {
    InputFormat format{.height = parse_count(fields, "height", "input format"),
                       .width = parse_count(fields, "width", "input format"),
                       .picture_files = fields.value("picture_files", false),
                       .label_columns = fields.value("label_columns", std::vector<std::string>()),
                       .unused_columns = fields.value("unused_columns", std::vector<std::string>()),
                       .columns = parse_count(fields, "columns", "input format")};
    if (fields.contains("transposed")) format.transposed = fields.at("transposed").get<bool>();
    if (fields.contains("ink")) format.range = InkLevels{fields.at("background"), fields.at("ink")};
    return format;
  });
}

}  // namespace perceptile::pipeline_json
