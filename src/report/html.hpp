#pragma once

#include <fmt/format.h>

#include <concepts>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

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

/// Near the start of every page.
inline constexpr std::string_view page_signature = "<meta name='generator' content='Perceptile'>";

/// A whole page, which needs no other file, no network and no script. The notes stand under its title.
std::string document(std::string_view kind, std::string_view title, const std::vector<std::string>& notes,
                     const Html& body);

/// A table with a line of headings. `rows` are <tr> elements.
Html list_table(const std::vector<std::string>& headings, const Html& rows);

/// A <tr> with a cell for each string, number or piece.
Html table_row(const auto&... cells) {
  Html html;
  html << "<tr>";
  ((html << "<td>" << cells << "</td>"), ...);
  return html << "</tr>\n";
}

/// An <img> that holds its own PNG.
Html image(const Sheet& sheet, std::string_view description);

/// As in "0.46%", for a `share` of 0.0046.
/// These two give a dash for a figure that is absent.
std::string percent(std::optional<double> share, int decimals);
/// To four significant digits, but with all those before the point.
std::string figure(std::optional<double> value);

/// With just enough decimals to tell it from a value that is `resolution` away.
std::string to_resolution(double value, double resolution);

}  // namespace perceptile::report
