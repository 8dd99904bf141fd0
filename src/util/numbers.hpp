#pragma once

#include <fmt/format.h>

#include <charconv>
#include <string_view>
#include <system_error>
#include <type_traits>

#include "perceptile/error.hpp"

namespace perceptile {

/// Reads all of `text` in decimal. `strtoull` would take "010" as octal, and wrap "-1" to a huge seed. An
/// Error starts with `setting`.
template <typename Number>
Number parse_number(std::string_view setting, std::string_view text) {
  Number value{};
  const char* first = text.data();
  const char* last = first + text.size();
  const auto [end, error] = std::from_chars(first, last, value);
  if (error == std::errc::result_out_of_range)
    throw Error(fmt::format("{}: '{}' is out of range", setting, text));
  if (error != std::errc{} || end != last) {
    const char* kind = std::is_integral_v<Number> ? "a whole number of 0 or more" : "a number";
    throw Error(fmt::format("{}: '{}' is not {}", setting, text, kind));
  }
  return value;
}

}  // namespace perceptile
