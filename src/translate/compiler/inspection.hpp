// A dry run of a loop, which writes nothing and notes the bytes that it would reach in some arrays.
#pragma once

#include "translate/compiler/guard.hpp"

namespace perceptile::translate::compiler {

/// The part of `work` that widens each `partial` of the guard, or sets its `doubt`. Throws a Refusal if that
/// needs what the work writes.
Block inspection_of(const Block& work, const Guard& guard, const Surroundings& surroundings,
                    Program& program);

}  // namespace perceptile::translate::compiler
