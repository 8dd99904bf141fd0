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
    __shared__ float of_warps[3][32];
    const float shares[] = {loss, errors, overflows};
    for (int i = 0; i < 3; ++i) {
      const float sum = tile::reduce_lanes(shares[i]);
      if (tile::lane() == 0) of_warps[i][threadIdx.x / 32] = sum;
    }
    __syncthreads();
    if (threadIdx.x >= 32) return;
    const Tally old = part;
    float sums[3];
    for (int i = 0; i < 3; ++i)
      sums[i] = tile::reduce_lanes(threadIdx.x < blockDim.x / 32 ? of_warps[i][threadIdx.x] : 0);
    if (threadIdx.x > 0) return;
    part = {old.loss + sums[0], old.errors + static_cast<std::int64_t>(sums[1]),
            old.overflows + static_cast<std::int64_t>(sums[2]), old.rows + rows};
  }
};

}  // namespace perceptile::elementwise
