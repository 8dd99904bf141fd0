#pragma once

#include <fmt/format.h>

#include <concepts>
#include <cstddef>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "report/sheet.hpp"

namespace perceptile::report {

/// A piece of a page. Only string literals and other pieces go in as markup. Any other string is escaped, so
/// that no name can become markup by an oversight.
class Html {
 public:
  template <std::size_t length>
  Html& operator<<(const char (&markup)[length]) {
    source_ += markup;
    return *this;
  }
  Html& operator<<(const Html& piece) {
    source_ += piece.source_;
    return *this;
  }
  /// Safe between tags and in a quoted attribute.
  Html& operator<<(std::string_view text);
  template <typename Number>
    requires std::is_arithmetic_v<Number>
  Html& operator<<(Number number) {
    if constexpr (std::is_integral_v<Number>) {
      return *this << fmt::to_string(number);
    } else {
      return *this << fmt::format("{:g}", number);
    }
  }

  [[nodiscard]] const std::string& source() const { return source_; }

 private:
  std::string source_;
};

/// An <img> that holds its own PNG.
Html image(const Sheet& sheet, std::string_view description);

/// As in "0.46%", for a `share` of 0.0046.
std::string percent(double share, int decimals);

}  // namespace perceptile::report
