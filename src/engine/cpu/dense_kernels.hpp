// The inner loops of inference. Each works out some of one layer's units, before their activation.
#pragma once

#include "engine/cpu/infer.hpp"

namespace perceptile::cpu {

/// A panel is this many rows, stored transposed as [width, rows], so that the rows fill two vectors.
Index panel_rows(InstructionSet set);

/// Between up to `panel_rows` rows and a panel, which is padded with zeros.
void to_panel(ConstMatrixView rows, Index panel_rows, float* panel);
void from_panel(const float* panel, Index panel_rows, MatrixView rows);

/// For `count` panels that lie `pitch` apart. Each weight is broadcast to a panel's rows, and the FMA units
/// bound it.
void multiply_panels(InstructionSet set, const DenseLayer& layer, Interval units, const float* inputs,
                     float* outputs, Index count, Index pitch);

/// For `count` plain rows that lie `pitch` apart, as dot products. Reading the weights bounds it.
void multiply_rows(InstructionSet set, const DenseLayer& layer, Interval units, const float* inputs,
                   float* outputs, Index count, Index pitch);

}  // namespace perceptile::cpu
