// A scheduled program as CUDA.
#pragma once

#include "translate/compiler/compiler.hpp"
#include "translate/compiler/ir.hpp"

namespace perceptile::translate::compiler {

Translation print(const Program& program);

/// The names that are in use, and what they stand for: variables and functions.
using Names = std::vector<std::pair<const void*, std::string>>;

/// `is_converted` if the place where it stands converts it to its type anyway.
std::string print(const Expr& expression, const Names& names, bool is_converted = false);

}  // namespace perceptile::translate::compiler
