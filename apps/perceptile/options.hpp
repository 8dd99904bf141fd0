// Kinds of flag that several commands take.
#pragma once

#include <CLI/CLI.hpp>
#include <optional>
#include <string>

#include "model/text.hpp"

namespace perceptile::app {

/// An empty path is usually an unset shell variable, and must not quietly mean the default.
inline std::string refuse_empty_path(const std::string& text) { return text.empty() ? "it is empty" : ""; }

/// Unlike CLI::Range, it refuses NaN.
inline CLI::Validator number_from(double low, double high) {
  return {[=](const std::string& text) {
            const double number = std::strtod(text.c_str(), nullptr);
            return number >= low && number <= high ? "" : concat("it must be from ", low, " to ", high);
          },
          ""};
}

inline CLI::Option* add_path(CLI::App& command, const char* flag, std::string& path, const char* type,
                             const char* help) {
  return command.add_option(flag, path, help)->type_name(type)->check(refuse_empty_path);
}

inline void add_setting(CLI::App& command, const char* flag, std::optional<std::string>& text,
                        const char* type, const char* help) {
  command.add_option_function<std::string>(
             flag, [&text](const std::string& typed) { text = typed; }, help)
      ->type_name(type);
}

}  // namespace perceptile::app
