// The declarations of a preprocessed file, so that what one function does not need can be left out.
#pragma once

#include <set>

#include "shim/tokens.hpp"

namespace perceptile::shim {

/// One at the level of a namespace, as a range of tokens.
struct Declaration {
  int first = 0, last = 0;
  int after_template = 0;                 ///< `first`, unless it is a template
  std::string scope{};                    ///< as in "outer::inner::"
  std::vector<std::string_view> names{};  ///< with none, as for an operator, it is always needed
  int parameters = -1;                    ///< the parenthesis that opens them, if it defines a function
};

std::vector<Declaration> declarations_in(Tokens& tokens);

/// The declarations that `expression` needs, directly or not. They are matched by name alone.
std::vector<const Declaration*> needed_for(std::string_view expression, Tokens& tokens,
                                           const std::vector<Declaration>& declarations);

/// `preprocessed` with only those. Every line keeps its number.
std::string slice(std::string_view preprocessed, std::string_view expression);

}  // namespace perceptile::shim
