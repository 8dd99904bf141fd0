// Proves that a loop can be cut in two.
#pragma once

#include "translate/compiler/guard.hpp"

namespace perceptile::translate::compiler {

/// The tests under which the body's statements from `split` on can run in a second loop, which repeats the
/// first `shared`. Throws a Refusal if no tests would do.
Guard analyse_fission(const Statement& loop, std::size_t shared, std::size_t split,
                      const Environment& environment, bool checks_overlap, Program& program);

}  // namespace perceptile::translate::compiler
