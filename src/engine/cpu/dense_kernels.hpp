// The inner loops of inference. Each works out some of one layer's units, before their activation.
#pragma once

#include "engine/cpu/infer.hpp"

namespace perceptile::cpu {

/// A panel is some rows, stored transposed as [width, rows], so that the rows fill one or two vectors.
struct Panels {
  const float* inputs;
  float* outputs;
  Index rows;  ///< in each; with 1 they are plain rows
  Index count;
  Index pitch;  ///< from one to the next
};

/// The size of panel that wastes least on a call with that many rows.
Index panel_rows(InstructionSet set, Index rows, bool wide_layers);

/// Between up to `panel_rows` rows and a panel, which is padded with zeros.
void to_panel(ConstMatrixView rows, Index panel_rows, float* panel);
void from_panel(const float* panel, Index panel_rows, MatrixView rows);

/// Each weight is broadcast to a panel's rows, and the FMA units bound that. Plain rows take dot products,
/// which reading the weights bounds.
void multiply(InstructionSet set, const DenseLayer& layer, Interval units, const Panels& panels);

}  // namespace perceptile::cpu
