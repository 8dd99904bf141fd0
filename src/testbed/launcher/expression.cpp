#include "testbed/launcher/expression.hpp"

#include <fmt/format.h>

#include <cmath>
#include <sstream>

#include "perceptile/error.hpp"
#include "shim/tokens.hpp"

namespace perceptile::testbed::launcher {
namespace {

class Parser {
 public:
  Parser(std::string_view text, const std::function<double(std::string_view)>& look_up)
      : text_(text), tokens_(text), look_up_(look_up) {}

  double whole() {
    const double value = sum();
    if (at_ != tokens_.size()) refuse();
    return value;
  }

 private:
  [[noreturn]] void refuse() const {
    throw Error(fmt::format("'{}' is not a number, or a sum or product of numbers and sizes", text_));
  }

  double sum() {
    double value = product();
    while (tokens_[at_].is_any({"+", "-"})) value += product();
    return value;
  }

  double product() {
    double value = factor();
    while (tokens_[at_].is_any({"*", "/", "%"})) {
      const char operation = tokens_[at_++].text[0];
      const double other = factor();
      value = operation == '*' ? value * other : operation == '%' ? std::fmod(value, other) : value / other;
      if (!has_fraction_) value = std::trunc(value);
    }
    return value;
  }

  double factor() {
    const shim::Token& token = tokens_[at_++];
    if (token.is_any({"+", "-"})) return token == "-" ? -factor() : factor();
    if (token == "(") {
      const double value = sum();
      if (tokens_[at_++] != ")") refuse();
      return value;
    }
    if (token.is_any({"true", "false", "null", "nullptr", "NULL", "__null"})) return token == "true" ? 1 : 0;
    if (!token.is_word() && !token.is_number()) refuse();
    const std::string text(token.text);
    char* end = nullptr;
    const double value = token.is_word() ? look_up_(text) : std::strtod(text.c_str(), &end);
    if (end != nullptr && std::string_view(end).find_first_not_of("fFuUlL") != std::string_view::npos)
      refuse();
    has_fraction_ |= value != std::trunc(value) || text.find('.') != std::string::npos;
    return value;
  }

  std::string_view text_;
  shim::Tokens tokens_;
  const std::function<double(std::string_view)>& look_up_;
  int at_ = 0;
  bool has_fraction_ = false;
};

}  // namespace

double value_of(std::string_view expression, const std::function<double(std::string_view name)>& look_up) {
  return Parser(expression, look_up).whole();
}

Assignment Assignment::parse(std::string_view text) {
  const std::size_t sign = text.find('=');
  shim::Tokens name(text.substr(0, sign));
  if (sign == std::string_view::npos || name.size() != 1)
    throw Error(fmt::format("'{}' is not NAME=VALUE", text));
  return {name.spelling(0, 0), std::string(text.substr(sign + 1))};
}

std::vector<Assignment> assignments_in(const std::vector<std::string>& texts) {
  std::vector<Assignment> found;
  for (const std::string& text : texts) {
    std::istringstream items(text);
    for (std::string item; std::getline(items, item, ',');) found.push_back(Assignment::parse(item));
  }
  return found;
}

}  // namespace perceptile::testbed::launcher
