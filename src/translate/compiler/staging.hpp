// Moves the strided accesses of a shared loop out of its body. The team then loads the elements of several
// iterations into registers before it runs any, and can load and store four at once.
#pragma once

#include "translate/compiler/ir.hpp"

namespace perceptile::translate::compiler {

/// `loop` is a callback loop whose iterations are independent, and in which loads may move to the start of an
/// iteration and stores to its end. Each staged element becomes one of the loop's parameters.
void stage_accesses(Statement& loop, Program& program);

}  // namespace perceptile::translate::compiler
