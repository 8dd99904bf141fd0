// Each result, for people and for programs.
#pragma once

#include <string>
#include <string_view>

#include "commands.hpp"

namespace perceptile::app {

/// As in "841-1000-500-10".
std::string shape_of(const Network& network);
/// A data set's name, with a warning if its figures could be taken for MNIST's.
std::string data_label(std::string_view name);

std::string to_text(const TrainResult& result);
std::string to_text(const EvalResult& result);
std::string to_text(const InspectResult& result);
std::string to_text(const DeformResult& result);

std::string to_json(const TrainResult& result);
std::string to_json(const EvalResult& result);
std::string to_json(const InspectResult& result);
std::string to_json(const DeformResult& result);
std::string error_to_json(std::string_view message);

}  // namespace perceptile::app
