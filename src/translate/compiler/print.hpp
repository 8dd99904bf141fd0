// Prints a scheduled program as CUDA.
#pragma once

#include "translate/compiler/compiler.hpp"
#include "translate/compiler/ir.hpp"

namespace perceptile::translate::compiler {

Translation print(const Program& program);

/// The names that are in use, and what they stand for: variables and functions.
using Names = std::vector<std::pair<const void*, std::string>>;

/// Pass `is_converted` if the context converts the expression to its type anyway, so that no cast is printed.
std::string print(const Expr& expression, const Names& names, bool is_converted = false);

}  // namespace perceptile::translate::compiler
