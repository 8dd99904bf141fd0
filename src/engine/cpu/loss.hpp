// The losses of reference/loss.hpp, with a row's classes in vectors.
#pragma once

#include "engine/cpu/matrix.hpp"
#include "engine/cpu/simd.hpp"
#include "perceptile/network.hpp"
#include "reference/targets.hpp"

namespace perceptile::cpu {

/// Each row's squared error or cross-entropy, and its gradient with respect to the row's scores.
void loss(InstructionSet set, const Network& net, float smoothing, View scores, reference::Targets targets,
          float* losses, View deltas);

/// The rows whose `reference::best_class` is not their label.
Index count_errors(InstructionSet set, View scores, const std::int32_t* labels);

}  // namespace perceptile::cpu
