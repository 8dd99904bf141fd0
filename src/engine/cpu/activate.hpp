#pragma once

#include "engine/cpu/matrix.hpp"
#include "engine/cpu/simd.hpp"
#include "perceptile/network.hpp"

namespace perceptile::cpu {

/// Each unit's output and slope from its summed input. `z` may be either of the other two.
void activate(InstructionSet set, Activation activation, Index count, const float* z, float* value,
              float* slope);
/// The outputs alone, in place.
void activate(InstructionSet set, Activation activation, Index count, float* z);

}  // namespace perceptile::cpu
