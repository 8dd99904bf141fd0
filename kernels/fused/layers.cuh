// A block's way through a stack of layers, with the weights and its rows' activations in shared memory. A
// stage of it is cut into patches of 64 rows by up to 64 columns, which the warpgroups take in turn, and ends
// at a barrier. Shared memory's bandwidth bounds many rows, and the stages' latency few.
#pragma once

#include <cuda_pipeline_primitives.h>

#include "fused/inputs.cuh"
#include "gemm/infer.cuh"
#include "tile/cores.cuh"

namespace perceptile::fused {

using tile::Cores;
using Sums = tile::Strip<64>;

/// Whether the code that is being compiled has the instructions of a path.
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
template <bool Wgmma>
constexpr bool has_path = true;
#elif defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
template <bool Wgmma>
constexpr bool has_path = !Wgmma;
#else
template <bool Wgmma>
constexpr bool has_path = false;
#endif

__device__ inline int thread() { return static_cast<int>(threadIdx.x); }

template <typename Value>
__device__ Value& in_shared(std::uint32_t address) {
  return *tile::shared_pointer<Value>(address);
}

/// Piece `index` of a matrix. A warp's are eight rows by four, which suits both memories.
struct Piece {
  int row;
  int col;

  __device__ Piece(unsigned index, unsigned cols)
      : row(static_cast<int>(index / cols * 8 + index % 8)), col(static_cast<int>(index % cols / 8 * 8)) {}
};

/// Fills `rows` by `cols` of `to` from `first_col` on, with zeros beyond the edges of `x`. Returns whether all
/// that this thread has read is finite.
template <typename T>
__device__ bool load_rows(const Inputs<T>& x, int first_col, Cores<T> to, int rows, int cols) {
  constexpr int in_flight = 2;
  const int count = rows * cols / 8;
  bool finite = true;
  with_reader(x, [&](auto eight) {
#pragma unroll 1
    for (int first = thread(); first < count; first += in_flight * threads) {
      uint4 held[in_flight];
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        const Piece piece(first + i * threads, cols);
        held[i] = eight(piece.row, first_col + piece.col);
      }
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        const Piece piece(first + i * threads, cols);
        finite &= tile::all_finite<T>(held[i]);
        if (piece.row < rows) in_shared<uint4>(to.at(piece.row, piece.col)) = held[i];
      }
    }
  });
  return finite;
}

/// A warp's share of a patch.
struct Patch {
  int top;  ///< the warpgroup's first row
  int row;  ///< the warp's
  int col;
  int width;
  bool wanted;  ///< the matrix has the warp's rows

  /// Calls `body(i, first column)` for the sums i to i + 3 of each eight columns.
  template <typename Body>
  __device__ void each_piece(Body body) const {
#pragma unroll
    for (int i = 0; i < Sums::size; i += 4) {
      if (i % 8 == 0 && 2 * i >= width) break;
      body(i, col + 2 * i);
    }
  }

  /// Calls `body(i, offset)` for each pair of sums, with its word's offset in a matrix of that many `rows`.
  template <typename Body>
  __device__ void each_word(int rows, Body body) const {
    each_piece([&](int i, int first_col) {
      const std::uint32_t offset = Cores<__half>{0, rows}.at(row, first_col) + 4 * tile::lane();
      body(i, offset);
      body(i + 2, offset + 128);
    });
  }
};

template <typename T, bool Wgmma>
class Block {
 public:
  __device__ explicit Block(const Stack<T>& stack) : stack_(stack), plan_(stack.plan) {}

  [[nodiscard]] __device__ std::uint32_t address(int offset) const { return base_ + offset; }
  [[nodiscard]] __device__ Cores<T> values(int offset) const { return {address(offset), plan_.rows}; }
  [[nodiscard]] __device__ Cores<T> weights(const LayerPlan& layer) const {
    return {address(layer.weights), layer.units};
  }

  /// Starts to copy all weights and biases. `await_copies` finishes it.
  __device__ void copy_weights() const {
    const auto copy = [](std::uint32_t to, const void* from, bool inside) {
      inside ? tile::copy_piece(to, from) : void(in_shared<uint4>(to) = {});
    };
#pragma unroll 1
    for (int index = 0; index < plan_.count; ++index) {
      const LayerPlan& layer = plan_.layers[index];
      const auto& [from, bias] = stack_.layers[index];
#pragma unroll 1
      for (int i = thread(); i < layer.units * layer.inputs / 8; i += threads) {
        const auto [row, col] = Piece(i, layer.inputs);
        copy(weights(layer).at(row, col), from.at(row, col), row < from.rows && col < from.cols);
      }
#pragma unroll 1
      for (int unit = 4 * (threads - 1 - thread()); unit < layer.units; unit += 4 * threads)
        copy(address(layer.bias + 4 * unit), bias + unit, unit < from.rows);
    }
    tile::commit_copies();
  }

  __device__ void end_stage() {
    tile::publish_operands<Wgmma>();
    turn_ = 0;
  }

  /// Calls `body(patch)` for this warpgroup's share of a result.
  template <typename Body>
  __device__ void each_patch(int rows, int cols, int span, Body body) {
#pragma unroll 1
    for (int top = 0; top < rows; top += 64) {
#pragma unroll 1
      for (int col = 0; col < cols; col += span) {
        if (turn_++ % warpgroups != warp_ / 4) continue;
        const int row = top + static_cast<int>(warp_ % 4 * 16);
        body(Patch{top, row, col, min(span, cols - col), row < rows});
      }
    }
  }

  template <tile::Major OrderA, tile::Major OrderB>
  __device__ static void multiply(Sums& sums, const Patch& patch, Cores<T, OrderA> a, Cores<T, OrderB> b,
                                  int depth) {
    tile::add_product<Wgmma>(sums, a.from(patch.top), b.from(patch.col), patch.width, depth, patch.wanted);
  }

  /// Takes `rows` rows from the first layer's inputs to `finish(patch, the last layer's values)`.
  /// `add_head(patch, sums)` stands in for the product of a layer whose weights are elsewhere.
  template <bool Trains, typename AddHead, typename Finish>
  __device__ void forward(int rows, AddHead add_head, Finish finish) {
#pragma unroll 1
    for (int index = 0; index < plan_.count; ++index) {
      const LayerPlan& layer = plan_.layers[index];
      each_patch(rows, layer.units, layer.span, [&](const Patch& patch) {
        Sums sums;
        patch.each_piece([&](int i, int col) {
          const auto bias = in_shared<float2>(address(layer.bias + 4 * (col + Sums::col(0))));
          sums.values[i] = sums.values[i + 2] = bias.x;
          sums.values[i + 1] = sums.values[i + 3] = bias.y;
        });
        if (!Trains || layer.inputs > 0) {
          multiply(sums, patch, values(layer.input), weights(layer), layer.inputs);
        } else if (patch.wanted) {
          add_head(patch, sums);
        }
        if (!patch.wanted) return;
        index + 1 < plan_.count ? activate<Trains>(layer, patch, sums) : finish(patch, sums);
      });
      end_stage();
    }
  }

 private:
  template <bool Trains>
  __device__ void activate(const LayerPlan& layer, const Patch& patch, const Sums& sums) const {
    reference::with_constant(stack_.activation, [&](auto activation) {
      patch.each_word(plan_.rows, [&](int i, std::uint32_t offset) {
        const auto store = [&](int matrix, float low, float high) {
          in_shared<std::uint32_t>(address(matrix) + offset) = tile::pack<T>(low, high);
        };
        if constexpr (Trains) {
          const auto low = reference::activate<tile::FastMath<T>>(activation, sums.values[i]);
          const auto high = reference::activate<tile::FastMath<T>>(activation, sums.values[i + 1]);
          store(layer.output, low.value, high.value);
          if (keeps_slopes(activation)) store(layer.slope, low.slope, high.slope);
        } else {
          store(layer.output, gemm::inferred<T>(activation, sums.values[i]),
                gemm::inferred<T>(activation, sums.values[i + 1]));
        }
      });
    });
  }

  const Stack<T>& stack_;
  const Plan& plan_;
  std::uint32_t base_ = tile::aligned_shared_memory();
  unsigned warp_ = tile::warp();
  unsigned turn_ = 0;
};

}  // namespace perceptile::fused
