// mma.sync on operands that come straight from global memory, 16 bytes to a lane. The instruction fixes which
// indices of K a lane holds, but a sum does not care about its order, so lane t of each group of four simply
// takes the indices 8t to 8t + 7 of both operands. The units are dealt out in the same spirit, so that a lane
// ends with the sums of four neighbours.
#pragma once

#include "fused/inference.hpp"
#include "tile/launch.cuh"
#include "tile/mma.cuh"
#include "tile/quad.cuh"

namespace perceptile::fused {

using tile::Quad;

constexpr int slab_depth = 32;

/// 16 rows or units, by `slab_depth`. A lane has eight values of two of them.
struct Slab {
  uint4 first;
  uint4 second;
};

__device__ inline int group() { return tile::lane() / 4; }
__device__ inline int member() { return tile::lane() % 4; }

template <typename T>
__device__ uint4 pack_eight(Quad<float> low, Quad<float> high) {
  const uint2 left = tile::to_bits<T>(low);
  const uint2 right = tile::to_bits<T>(high);
  return {left.x, left.y, right.x, right.y};
}

/// Eight values of a matrix whose rows are whole pieces of 16 bytes. What lies outside it reads as zero.
template <typename T>
__device__ uint4 load_piece(const Global<const T>& matrix, int row, int depth) {
  const int col = depth + 8 * member();
  return row < matrix.rows && col < matrix.cols ? *reinterpret_cast<const uint4*>(matrix.at(row, col))
                                                : uint4{};
}

/// The slabs at `depth`, `depth` + `stride` and so on. The choice of a path comes first, so that its loads
/// are all in flight together.
template <typename T, int Count>
__device__ void load_inputs(const Inputs<T>& x, int first_row, int depth, int stride, Slab (&slabs)[Count]) {
  const auto load_all = [&](auto eight) {
#pragma unroll
    for (int i = 0; i < Count; ++i)
      slabs[i] = {eight(first_row + group(), depth + i * stride),
                  eight(first_row + group() + 8, depth + i * stride)};
  };
  const auto load_singly = [&](const auto& matrix) {
    load_all([&](int row, int at) {
      Quad<float> halves[2] = {};
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const int col = at + 8 * member() + i;
        if (row < matrix.rows && col < matrix.cols)
          halves[i / 4][i % 4] = static_cast<float>(*matrix.at(row, col));
      }
      return pack_eight<T>(halves[0], halves[1]);
    });
  };
  if (x.wide.data == nullptr) {
    if (!x.rounded.aligned(16) || x.rounded.cols % 8 != 0) return load_singly(x.rounded);
    return load_all([&](int row, int at) { return load_piece(x.rounded, row, at); });
  }
  if (!x.wide.aligned(16) || x.wide.cols % 4 != 0) return load_singly(x.wide);
  load_all([&](int row, int at) {
    const auto quad = [&](int col) {
      return row < x.wide.rows && col < x.wide.cols ? tile::load_quad(x.wide.at(row, col)) : Quad<float>{};
    };
    return pack_eight<T>(quad(at + 8 * member()), quad(at + 8 * member() + 4));
  });
}

/// This lane's first row of the weights, where member t of each group is to get the four units from
/// `first_unit` + t * `spacing` on. Its second row is two further.
__device__ inline int weight_row(int first_unit, int spacing) {
  return first_unit + group() / 2 * spacing + group() % 2;
}

/// 16 rows by 16 units.
struct Sums {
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

/// Only code for Hopper is known to overlap launches, and asking the kernel would cost a third of the call.
template <typename... Parameters, typename... Arguments>
cudaError_t launch(const gemm::Card& card, void (*kernel)(Parameters...), const tile::Grid& grid,
                   cudaStream_t stream, const Arguments&... arguments) {
  constexpr std::size_t always_allowed = 48 * 1024;
  return card.path == gemm::Path::wgmma && grid.shared_bytes <= always_allowed
             ? tile::start(kernel, grid, true, stream, arguments...)
             : tile::launch(kernel, grid, stream, arguments...);
}

}  // namespace perceptile::fused
