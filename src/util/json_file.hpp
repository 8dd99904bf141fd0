// The reader of every JSON file that has a "format_version".
#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "util/files.hpp"

namespace perceptile {

struct JsonFormat {
  std::string_view description;  ///< completes "it is not ...", as in "a baseline"
  std::string_view name{};       ///< the value of the key "format"; empty if the format has no such key
  int newest_version = 1;
  bool version_optional = false;  ///< for files that people write, where a missing version is 1
};

/// Throws an Error unless `json` is of that format, in a version from 1 to the newest.
void check_json_format(const nlohmann::ordered_json& json, const JsonFormat& format);

/// Throws the Error for a file with a syntax error, a missing key or a value of the wrong type.
[[noreturn]] void refuse_json(const JsonFormat& format, const nlohmann::json::exception& cause);

/// Parses `file`, checks its format and version, and returns `decode(json)`. `decode` may use `at` and `get`
/// without checks: what they throw becomes an Error. Every Error names the file.
template <typename Decode>
auto read_json_file(const std::filesystem::path& file, const JsonFormat& format, Decode decode) {
  const std::string text = read_file(file);
  return naming(file.string(), [&] {
    try {
      const auto json = nlohmann::ordered_json::parse(text);
      check_json_format(json, format);
      return decode(json);
    } catch (const nlohmann::json::exception& error) {
      refuse_json(format, error);
    }
  });
}

/// Indented, and with a final newline. Bytes that are not UTF-8, as a path may hold, are replaced.
std::string json_text(const nlohmann::ordered_json& json);

}  // namespace perceptile
