#include "util/json_file.hpp"

#include <fmt/format.h>

#include "perceptile/error.hpp"

namespace perceptile {

void check_json_format(const nlohmann::ordered_json& json, const JsonFormat& format) {
  if (!format.name.empty() && (!json.contains("format") || json["format"] != format.name))
    throw Error(fmt::format("it is not {}: its format is not '{}'", format.description, format.name));
  if (!json.contains("format_version")) {
    if (format.version_optional) return;
    throw Error(fmt::format("it is not {}: it has no format_version", format.description));
  }
  const nlohmann::ordered_json& version = json["format_version"];
  const std::string readable =
      format.newest_version == 1 ? "1" : fmt::format("1 to {}", format.newest_version);
  if (version.is_number_unsigned() && version > format.newest_version) {
    throw Error(fmt::format("its format_version is {}, which needs a newer Perceptile: this one reads {}",
                            version.dump(), readable));
  }
  for (int known = 1; known <= format.newest_version; ++known) {
    if (version == known) return;
  }
  throw Error(fmt::format("its format_version is {}, and this Perceptile reads {}",
                          version.is_number() ? version.dump() : "no number", readable));
}

void refuse_json(const JsonFormat& format, const nlohmann::json::exception& cause) {
  throw Error(fmt::format("it is not {}, or it is damaged: {}", format.description, cause.what()));
}

std::string json_text(const nlohmann::ordered_json& json) {
  return json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
}

}  // namespace perceptile
