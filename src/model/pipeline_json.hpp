// The parts of a model's input pipeline as the JSON of its metadata entries, which
// docs/reference/formats.md describes. The readers throw an Error that names the entry.
#pragma once

#include <string>
#include <vector>

#include "perceptile/dataset.hpp"
#include "perceptile/network.hpp"

namespace perceptile::pipeline_json {

std::string write(const InputMapping& input);
std::string write(const std::vector<Feature>& features);
std::string write(const Framing& framing);
/// Without its framing, which has an entry of its own.
std::string write(const InputFormat& format);

InputMapping read_input(const std::string& text);
std::vector<Feature> read_features(const std::string& text, const char* entry);
Framing read_framing(const std::string& text);
InputFormat read_format(const std::string& text);

}  // namespace perceptile::pipeline_json
