// A narrow net's weights and biases in shared memory, and their way there.
#pragma once

#include "fused/slab.cuh"
#include "tile/cores.cuh"

namespace perceptile::fused {

using tile::Cores;

__device__ inline int thread() { return static_cast<int>(threadIdx.x); }

/// `tile::shared_pointer` of an address that comes from a kernel's arguments makes nvcc 13.0 loop forever.
template <typename Value>
__device__ Value& in_shared(std::uint32_t address) {
  extern __shared__ unsigned char dynamic_shared[];
  return *reinterpret_cast<Value*>(dynamic_shared +
                                   static_cast<int>(address - tile::shared_address(dynamic_shared)));
}

/// A plan's offsets are used as addresses, since the compiler would work a base out anew for each use. So the
/// block's own memory must begin before the first of them.
__device__ inline void require_shared_from(int offset) {
  if (tile::aligned_shared_memory() > static_cast<std::uint32_t>(offset)) __trap();
}

/// A slab's columns reach the tensor cores in another order (slab.cuh). This maps either order to the other.
__device__ inline int dealt_column(int col) { return (col & ~30) | (col & 6) << 2 | (col & 24) >> 2; }

template <typename T, int Width>
class Weights {
 public:
  __device__ explicit Weights(const Stack<T>& stack) : stack_(stack), plan_(stack.plan) {}

  /// Its columns are dealt.
  [[nodiscard]] __device__ Cores<T> first() const {
    return {static_cast<std::uint32_t>(plan_.weights), Width + spare_rows};
  }
  [[nodiscard]] __device__ Cores<T> hidden(int layer) const {
    return first().from(0, plan_.inputs + (layer - 1) * Width);
  }
  /// The last layer is a matrix for each 16 units.
  [[nodiscard]] __device__ Cores<T> last(int first_unit) const {
    return {hidden(plan_.hidden).address + first_unit / 16 * 2 * Width * (16 + spare_rows), 16 + spare_rows};
  }

  template <int Cols>
  [[nodiscard]] __device__ tile::Strip<Cols> biases(int layer, int first_unit = 0) const {
    const auto* from = &in_shared<float2>(plan_.biases + 4 * (layer * Width + first_unit));
    tile::Strip<Cols> sums;
#pragma unroll
    for (int i = 0; i < sums.size; i += 4) {
      const float2 bias = from[i + member()];
      sums.values[i] = sums.values[i + 2] = bias.x;
      sums.values[i + 1] = sums.values[i + 3] = bias.y;
    }
    return sums;
  }

  /// The block's `Threads` copy all but a head's weights, and call `meanwhile` while the first are on their
  /// way. A barrier must follow.
  template <int Threads, typename Meanwhile>
  __device__ void copy(Meanwhile meanwhile) const {
    constexpr int warps = Threads / 32;
    constexpr int in_flight = Width > 64 ? 2 : 1;
    const int last_shares = plan_.hidden * (Width / 16) - Width / 16 + plan_.outputs / 16;
    const int shares = last_shares + (plan_.head.parts > 0 ? 0 : plan_.inputs / 16);
    int share = tile::warp();
    int bias = 4 * (Threads - 1 - thread());
#pragma unroll 1
    do {
      const int layer = min(bias / Width, plan_.hidden);
      const Layer<T>& from = stack_.layers[layer];
      const int unit = bias - layer * Width;
      const Quad<float> biases = unit < from.weights.rows ? tile::load_quad(from.bias + unit) : Quad<float>{};
      Share held[in_flight] = {};
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        if (share + i * warps < shares) load(held[i], share + i * warps - last_shares);
      }
      if (share < warps) meanwhile();
      if (layer < plan_.hidden || unit < plan_.outputs)
        tile::store_quad(&in_shared<float>(plan_.biases + 4 * bias), biases);
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        if (share + i * warps < shares) store(held[i], share + i * warps >= last_shares);
      }
      share += in_flight * warps;
      bias += 4 * Threads;
    } while (share < shares);
  }

 private:
  /// What a warp copies at a time: 16 rows, or in the first layer half of a slab's.
  struct Share {
    uint4 pieces[Width / 16];
    std::uint32_t address;
  };

  /// The first layer's shares count up from 0, and the others down from -1.
  __device__ void load(Share& share, int index) const {
    const auto take = [&](auto cols, int layer, int first_row, int first_col) {
      constexpr int across = cols / 8;
      const Global<T>& from = stack_.layers[layer].weights;
      const int row = first_row + tile::lane() / across;
      const int col = first_col + tile::lane() % across * 8;
      const int rows_left = col < from.cols ? from.rows - row : 0;
      const T* first = from.at(row, col);
#pragma unroll
      for (int i = 0; i < Width / 16; ++i) {
        const int down = i * (32 / across);
        share.pieces[i] = down < rows_left
                              ? *reinterpret_cast<const uint4*>(first + down * static_cast<int>(from.pitch))
                              : uint4{};
      }
      return make_int2(row, col);
    };
    if (index >= 0) {
      const auto [row, col] = take(std::integral_constant<int, slab_depth>{}, 0, (index & 1) * (Width / 2),
                                   index / 2 * slab_depth);
      share.address = first().at(row, col & ~31) + col % 32 / 2;
      return;
    }
    const int rows_before = 16 * ~index;
    const int layer = min(rows_before / Width + 1, plan_.hidden);
    const auto [row, col] =
        take(std::integral_constant<int, Width>{}, layer, rows_before - (layer - 1) * Width, 0);
    share.address = layer < plan_.hidden ? hidden(layer).at(row, col) : last(row).at(row % 16, col);
  }

  __device__ static void store(const Share& share, bool is_first) {
    if (!is_first) {
#pragma unroll
      for (int i = 0; i < Width / 16; ++i)
        in_shared<uint4>(share.address + i * (256 / Width) * 16) = share.pieces[i];
      return;
    }
#pragma unroll
    for (int i = 0; i < Width / 16; ++i) {
      const std::uint32_t words[] = {share.pieces[i].x, share.pieces[i].y, share.pieces[i].z,
                                     share.pieces[i].w};
      for (int word = 0; word < 4; ++word)
        in_shared<std::uint32_t>(Cores<T>{share.address, Width + spare_rows}.at(8 * i, 8 * word)) =
            words[word];
    }
  }

  const Stack<T>& stack_;
  const Plan& plan_;
};

}  // namespace perceptile::fused
