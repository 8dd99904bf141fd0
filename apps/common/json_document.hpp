// What --json prints.
#pragma once

#include <nlohmann/json.hpp>

namespace perceptile::app {

using Json = nlohmann::ordered_json;

/// In ASCII, so that no name can command a terminal. A path need not be UTF-8, and must not cost the result.
inline std::string document(const Json& json) {
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace perceptile::app
