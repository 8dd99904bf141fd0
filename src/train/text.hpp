#pragma once

#include <locale>
#include <sstream>
#include <string>

namespace perceptile {

/// Its arguments as a stream would print them, whatever locale the embedding program has set.
template <typename... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

}  // namespace perceptile
