#pragma once

#include <locale>
#include <sstream>
#include <string>
#include <string_view>

namespace perceptile {

/// Its arguments as a stream would print them, whatever locale the embedding program has set.
template <typename... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

/// Only ASCII changes, whatever the locale.
inline std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

}  // namespace perceptile
