// Each result, for people and for programs.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <utility>

#include "commands.hpp"
#include "util/display.hpp"

namespace perceptile::app {

template <typename... Values>
std::string line(fmt::format_string<Values...> format, Values&&... values) {
  return printable(fmt::format(format, std::forward<Values>(values)...)) + '\n';
}

std::string to_text(const TrainResult& result);
std::string to_text(const MembersResult& result);
std::string to_text(const EvalResult& result);
std::string to_text(const report::RunReport& result);
std::string to_text(const InspectResult& result);
std::string to_text(const report::DeformationSheet& result);

std::string to_json(const TrainResult& result);
std::string to_json(const MembersResult& result);
std::string to_json(const EvalResult& result);
std::string to_json(const report::RunReport& result);
std::string to_json(const InspectResult& result);
std::string to_json(const report::DeformationSheet& result);
std::string error_to_json(std::string_view message);

}  // namespace perceptile::app
