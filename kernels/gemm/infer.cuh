// The epilogue of inference, which the kernels in fused/ share.
#pragma once

#include "gemm/epilogues.hpp"
#include "reference/activation.hpp"
#include "tile/drain.cuh"
#include "tile/math.cuh"

namespace perceptile::gemm {

/// An infinite sum, as from an infinite input, becomes NaN. An activation could otherwise hide it.
template <typename T>
__device__ float inferred(Activation activation, float z) {
  return reference::activate<tile::FastMath<T>>(activation, fmaf(z, 0, z)).value;
}

template <typename T>
__device__ tile::Quad<float> inferred(Activation activation, tile::Quad<float> z) {
  for (float& value : z.values) value = inferred<T>(activation, value);
  return z;
}

template <typename T>
__device__ void store_output(const Infer<T>& e, int row, int col, tile::Quad<float> values) {
  e.wide.data != nullptr ? store_ragged(e.wide, row, col, values) : store_ragged(e.rounded, row, col, values);
}

template <typename T>
__device__ tile::Quad<float> fetch(const Infer<T>& e, tile::Lines lines) {
  return lines.count > 0 ? tile::load_quad(e.bias + lines.col) : tile::Quad<float>{};
}

template <typename T>
__device__ void finish(const Infer<T>& e, tile::Lines lines, tile::PerPass<tile::Quad<float>> z,
                       tile::Quad<float> bias) {
  reference::with_constant(e.activation, [&](auto activation) {
#pragma unroll
    for (tile::Quad<float>& quad : z) {
      quad += bias;
      quad = inferred<T>(activation, quad);
    }
  });
  lines.each([&](int pass, int row) { store_output(e, row, lines.col, z[pass]); });
}

/// The same on the accumulators themselves, for a tile that TMA stores.
template <typename T, int Cols>
__device__ void before_sink(const Infer<T>& e, const tile::Destination& to, tile::Strip<Cols>& sums) {
  reference::with_constant(e.activation, [&](auto activation) {
#pragma unroll
    for (int chunk = 0; chunk < Cols / 64; ++chunk) {
      if (chunk == to.chunks) break;
#pragma unroll
      for (int i = 32 * chunk; i < 32 * chunk + 32; i += 4) {
        const auto bias =
            *reinterpret_cast<const float2*>(e.bias + min(to.col + sums.col(i), to.col_end - 2));
#pragma unroll
        for (int k = 0; k < 4; ++k)
          sums.values[i + k] = inferred<T>(activation, sums.values[i + k] + (k % 2 == 0 ? bias.x : bias.y));
      }
    }
  });
}

}  // namespace perceptile::gemm
