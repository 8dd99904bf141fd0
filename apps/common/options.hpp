// Parsing, and kinds of flag that several commands take.
#pragma once

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <optional>
#include <string>

#include "perceptile/error.hpp"

namespace perceptile::app {

/// An empty path is usually an unset shell variable, and must not quietly mean the default.
inline std::string refuse_empty_path(const std::string& text) { return text.empty() ? "it is empty" : ""; }

/// Unlike CLI::Range, it refuses NaN.
inline CLI::Validator number_from(double low, double high) {
  return {[=](const std::string& text) {
            const double number = std::strtod(text.c_str(), nullptr);
            return number >= low && number <= high ? ""
                                                   : fmt::format("it must be from {:g} to {:g}", low, high);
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

/// False if it only had to print the help or the version.
inline bool parse_flags(CLI::App& program, int argc, char** argv) try {
  program.parse(argc, argv);
  return true;
} catch (const CLI::Success& help_or_version) {
  program.exit(help_or_version);
  return false;
} catch (const CLI::ParseError& error) {
  throw Error(fmt::format("{}; see --help", error.what()));
}

}  // namespace perceptile::app
