// The two walks over a block of weights that make up an on-line step. Both are bound by the bandwidth of
// whichever cache holds the weights. Rows and vectors begin cache lines, and the block is a whole number of
// lines wide.
#pragma once

#include "engine/cpu/matrix.hpp"
#include "engine/cpu/simd.hpp"

namespace perceptile::cpu {

/// weights += change * earlier_input^T, then z = weights * input. One sample's update rides on the next one's
/// forward product, so the first layer is walked once for each sample and the others twice.
void update_and_forward(InstructionSet set, View weights, const float* change, const float* earlier_input,
                        const float* input, float* z);

/// gradient = weights^T * delta
void backward(InstructionSet set, View weights, const float* delta, float* gradient);

}  // namespace perceptile::cpu
