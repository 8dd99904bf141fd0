// Divides a function between the launcher, parallel kernels and kernels of one thread.
#pragma once

#include "translate/compiler/ir.hpp"

namespace perceptile::translate::compiler {

/// Makes the program's entry its launcher. `result` is where the function's value goes, or null.
/// Throws a Refusal if nothing can run in parallel.
void schedule(Program& program, const Expr& result);

}  // namespace perceptile::translate::compiler
