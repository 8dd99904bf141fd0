// mma.sync on operands that come straight from global memory, 16 bytes to a lane. The instruction fixes which
// indices of K a lane holds, but a sum does not care about its order, so lane t of each group of four simply
// takes the indices 8t to 8t + 7 of both operands. The units are dealt out in the same spirit, so that a lane
// ends with the sums of four neighbours.
#pragma once

#include "fused/inputs.cuh"
#include "tile/mma.cuh"

namespace perceptile::fused {

/// 16 rows or units, by `slab_depth`. A lane has eight values of two of them.
struct Slab {
  uint4 first;
  uint4 second;
};

__device__ inline int group() { return tile::lane() / 4; }
__device__ inline int member() { return tile::lane() % 4; }

/// The slabs at `depth`, `depth` + `stride` and so on, with zeros from row `end` on.
template <typename T, int Count>
__device__ void load_inputs(const Source<T>& x, int first_row, int end, int depth, int stride,
                            Slab (&slabs)[Count]) {
  x.with_reader(end, [&](auto eight) {
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      const int col = depth + i * stride + 8 * member();
      slabs[i] = {eight(first_row + group(), col), eight(first_row + group() + 8, col)};
    }
  });
}

template <typename T>
__device__ Slab load_slab(const Source<T>& x, int first_row, int end, int depth) {
  Slab slabs[1];
  load_inputs(x, first_row, end, depth, 0, slabs);
  return slabs[0];
}

/// Member t of each group is to get the four units from `first_unit` + 4t on.
template <typename T>
__device__ Slab load_weights(const Global<const T>& weights, int first_unit, int depth) {
  const int first = first_unit + group() / 2 * 4 + group() % 2;
  const int col = depth + 8 * member();
  const auto piece = [&](int row) {
    return row < weights.rows && col < weights.cols ? *reinterpret_cast<const uint4*>(weights.at(row, col))
                                                    : uint4{};
  };
  return {piece(first), piece(first + 2)};
}

/// 16 rows by 16 units.
struct SlabSums {
  tile::Strip<16> strip;

  template <typename T>
  __device__ void add(const Slab& x, const Slab& w) {
    using Left = tile::Fragment<T, tile::Side::left>;
    using Right = tile::Fragment<T, tile::Side::right>;
    tile::mma(strip, 0, Left{{x.first.x, x.second.x, x.first.y, x.second.y}},
              Right{{w.first.x, w.first.y, w.second.x, w.second.y}});
    tile::mma(strip, 0, Left{{x.first.z, x.second.z, x.first.w, x.second.w}},
              Right{{w.first.z, w.first.w, w.second.z, w.second.w}});
  }

  /// The lane's four units, in the row `group()` + 8 * `half`.
  [[nodiscard]] __device__ Quad<float> quad(int half) const {
    const float* v = strip.values + 2 * half;
    return {{v[0], v[1], v[4], v[5]}};
  }
};

}  // namespace perceptile::fused
