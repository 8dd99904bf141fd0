// Scalar replacement of aggregates: the analyses follow variables, and not the fields of one.
#pragma once

#include "translate/compiler/ir.hpp"

namespace perceptile::translate::compiler {

/// Gives each field a variable of its own, for every local structure that a loop changes field by field and
/// that outlasts that loop's iterations.
void split_structures(Function& function, Program& program);

/// Sets an array, or anything else, from its initialiser or from another of its type, element by element.
Block stores_for(const Expr& place, const Expr& value, int line, Program& program);

}  // namespace perceptile::translate::compiler
