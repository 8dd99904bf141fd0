// Inference on the CPU, straight from weights that are stored a unit to a row. Nothing is packed, so a step
// of training leaves nothing to redo.
#pragma once

#include <span>

#include "engine/cpu/matrix.hpp"
#include "engine/cpu/simd.hpp"
#include "perceptile/network.hpp"
#include "perceptile/view.hpp"

namespace perceptile::cpu {

struct DenseLayer {
  const float* weights;
  Index pitch;
  const float* bias;
  Index bias_pitch;
  Index inputs;
  Index units;
};

/// Writes the last layer's values before any squashing. Both matrices are fp32. It uses as many of the
/// `threads` as the work keeps busy, and the result depends neither on them nor on a row's neighbours. Any
/// number of threads may call at once. Throws an Error if an input is not finite.
void infer(std::span<const DenseLayer> layers, Activation activation, ConstMatrixView x, MatrixView y,
           int threads, InstructionSet set = best_instruction_set());

}  // namespace perceptile::cpu
