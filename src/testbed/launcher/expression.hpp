// The values of --set, --multiple, --range and --scratch, such as B*T or V-1.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace perceptile::testbed::launcher {

/// Numbers, names, true, false and null, with + - * / % and parentheses. Whole numbers divide as they do in
/// C. Throws an Error.
double value_of(std::string_view expression, const std::function<double(std::string_view name)>& look_up);

struct Assignment {
  std::string name, value;

  /// From NAME=VALUE. Throws an Error.
  static Assignment parse(std::string_view text);
};

/// Those of all the texts, which may each hold several between commas.
std::vector<Assignment> assignments_in(const std::vector<std::string>& texts);

}  // namespace perceptile::testbed::launcher
