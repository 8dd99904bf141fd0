#pragma once

#include "elementwise/row_loss.cuh"

namespace perceptile::elementwise {

/// A thread's share of the losses and errors of some rows.
struct TallyShare {
  float loss = 0;
  float errors = 0;
  float overflows = 0;

  [[nodiscard]] __device__ bool is_finite() const { return overflows == 0 && isfinite(loss); }

  /// The whole block adds its shares to its own part of the totals, in a fixed order.
  __device__ void commit(Tally& part, std::int64_t rows) const {
    const TallyShare block{tile::reduce_block(loss), tile::reduce_block(errors), tile::reduce_block(overflows)};
    if (threadIdx.x != 0) return;
    part.loss += block.loss;
    part.errors += static_cast<std::int64_t>(block.errors);
    part.overflows += static_cast<std::int64_t>(block.overflows);
    part.rows += rows;
  }
};

}  // namespace perceptile::elementwise
