// A parsed function in the terms of a bundle, which needs no libclang.
#pragma once

#include "testbed/function/function.hpp"
#include "translate/source.hpp"

namespace perceptile::translate {

/// Throws a Refusal if no input can be made for a parameter.
testbed::function::Function function_of(const Source& source);

/// Whether an array parameter could have this structure for its elements.
bool is_structure_of_numbers(CXType type);

/// Adds the prelude and the local headers to `text`, which is the source's text or an edit of it.
std::string compilable(const Source& source, const std::string& text);

/// The function, and those that it calls, directly or not, outside system headers.
std::vector<CXCursor> functions_reached(const Source& source);

}  // namespace perceptile::translate
