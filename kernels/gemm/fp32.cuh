// The fp32 GEMM, for every card and any alignment. A block of 16 x 16 threads owns a tile, and each thread a
// grid of quads in it. Operands pass through registers into shared memory, turned so that a thread's values
// for one depth are neighbours. With 8 x 16 sums a thread, 128 of every 134 instructions in the inner loop
// are the FMAs that bound it.
#pragma once

#include "tile/launch.cuh"
#include "tile/quad.cuh"
#include "tile/scheduler.hpp"

namespace perceptile::gemm::fp32 {

using tile::Global;
using tile::Major;
using tile::Quad;
constexpr int threads = 256;

/// One operand's way from global memory to a thread's registers, `Depth` at a time.
template <Major Order, int Quads, int Depth>
class Operand {
 public:
  static constexpr int extent = 64 * Quads;
  struct alignas(16) Stage {
    float values[Depth][extent + 4];  ///< the padding spreads a turning store over the banks
  };

  __device__ Operand(const Global<const float>& matrix, int first)
      : matrix_(matrix),
        row_(own_row() + (along_depth ? first : 0)),
        col_(own_col() + (along_depth ? 0 : first)),
        interior_(matrix.aligned(16) && first + extent <= (along_depth ? matrix.rows : matrix.cols)) {}

  __device__ void fetch(int depth) {
    const int row = row_ + (along_depth ? 0 : depth);
    const int col = col_ + (along_depth ? depth : 0);
    if (interior_ && depth + Depth <= (along_depth ? matrix_.cols : matrix_.rows)) {
#pragma unroll
      for (int i = 0; i < loads; ++i) fetched_[i] = tile::load_quad(matrix_.at(row + i * row_step, col));
    } else {
#pragma unroll
      for (int i = 0; i < loads; ++i) {
        fetched_[i] =
            row + i * row_step < matrix_.rows ? load_ragged(matrix_, row + i * row_step, col) : Quad<float>{};
      }
    }
  }

  __device__ void share(Stage& stage) const {
#pragma unroll
    for (int i = 0; i < loads; ++i) {
      const int row = own_row() + i * row_step;
      if constexpr (along_depth) {
        for (int j = 0; j < 4; ++j) stage.values[own_col() + j][row] = fetched_[i][j];
      } else {
        tile::store_quad(&stage.values[row][own_col()], fetched_[i]);
      }
    }
  }

  __device__ static void read(const Stage& stage, int depth, int offset, Quad<float> (&quads)[Quads]) {
#pragma unroll
    for (int q = 0; q < Quads; ++q) quads[q] = tile::load_quad(&stage.values[depth][64 * q + offset]);
  }

 private:
  static constexpr bool along_depth = Order == Major::depth;
  static constexpr int quads_per_row = (along_depth ? Depth : extent) / 4;
  static constexpr int row_step = threads / quads_per_row;
  static constexpr int loads = extent * Depth / 4 / threads;
  static_assert(loads * threads * 4 == extent * Depth);

  __device__ static int own_row() { return static_cast<int>(threadIdx.x / quads_per_row); }
  __device__ static int own_col() { return static_cast<int>(threadIdx.x % quads_per_row * 4); }

  Global<const float> matrix_;
  int row_;
  int col_;
  bool interior_;
  Quad<float> fetched_[loads];
};

/// Calls `finish(row, col, sums)` for each quad of the result that starts inside it.
template <Major OrderA, Major OrderB, int Down, int Across, typename Finish>
__global__ void __launch_bounds__(threads, Down* Across > 4 ? 1 : 2)
    kernel(const Global<const float> a, const Global<const float> b, const tile::Schedule<1> schedule,
           const Finish finish) {
  constexpr int depth = Down > 1 ? 8 : 16;
  using Left = Operand<OrderA, Down, depth>;
  using Right = Operand<OrderB, Across, depth>;
  __shared__ typename Left::Stage left_stages[2];
  __shared__ typename Right::Stage right_stages[2];

  const tile::Shape shape = schedule.entries[0].shape;
  const tile::Place at = schedule[static_cast<int>(blockIdx.x)];
  // A warp is 4 x 8 threads, so that each of its reads from shared memory is one transaction.
  const int own_row = static_cast<int>(threadIdx.x / 64 * 4 + threadIdx.x % 32 / 8) * 4;
  const int own_col = static_cast<int>(threadIdx.x / 32 % 2 * 8 + threadIdx.x % 8) * 4;
  Left left(a, at.row);
  Right right(b, at.col);
  Quad<float> sums[4 * Down][Across] = {};
  Quad<float> x[2][Down];
  Quad<float> y[2][Across];
  const auto share = [&](int stage) {
    left.share(left_stages[stage]);
    right.share(right_stages[stage]);
    __syncthreads();
  };
  const auto read = [&](int stage, int k) {
    Left::read(left_stages[stage], k, own_row, x[k % 2]);
    Right::read(right_stages[stage], k, own_col, y[k % 2]);
  };

  tile::await_earlier_kernels();
  left.fetch(0);
  right.fetch(0);
  share(0);
  read(0, 0);
  for (int done = 0, stage = 0; done < shape.depth; done += depth) {
    left.fetch(done + depth);
    right.fetch(done + depth);
#pragma unroll
    for (int k = 0; k < depth; ++k) {
      if (k == depth - 1) share(stage ^= 1);  // the last FMAs hide the next stage's first reads
      read(stage, (k + 1) % depth);
#pragma unroll
      for (int j = 0; j < 4 * Across; ++j) {
#pragma unroll
        for (int n = 0; n < 4 * Down; ++n) {
          const int i = j % 2 == 0 ? n : 4 * Down - 1 - n;  // to and fro, so that one factor is always reused
          sums[i][j / 4][j % 4] += x[k % 2][i / 4][i % 4] * y[k % 2][j / 4][j % 4];
        }
      }
    }
  }

#pragma unroll
  for (int i = 0; i < 4 * Down; ++i) {
#pragma unroll
    for (int q = 0; q < Across; ++q) {
      const int row = at.row + i / 4 * 64 + own_row + i % 4;
      const int col = at.col + q * 64 + own_col;
      if (row < shape.rows && col < shape.cols) finish(row, col, sums[i][q]);
    }
  }
}

template <Major OrderA, Major OrderB, typename Finish>
[[nodiscard]] cudaError_t multiply(const Global<const float>& a, const Global<const float>& b,
                                   tile::Shape shape, const Finish& finish, cudaStream_t stream) {
  int device = 0;
  int multiprocessors = 0;
  if (const cudaError_t error = cudaGetDevice(&device)) return error;
  if (const cudaError_t error =
          cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device)) {
    return error;
  }
  tile::Schedule<1> large{{128, 256}};
  tile::Schedule<1> small{{64, 64}};
  large.add(shape);
  small.add(shape);
  constexpr int small_tiles_in_the_time_of_a_large = 5;
  if (ceil_div(large.tiles, multiprocessors) * small_tiles_in_the_time_of_a_large <
      ceil_div(small.tiles, multiprocessors)) {
    return tile::launch(kernel<OrderA, OrderB, 2, 4, Finish>, {dim3(large.tiles), threads}, stream, a, b,
                        large, finish);
  }
  return tile::launch(kernel<OrderA, OrderB, 1, 1, Finish>, {dim3(small.tiles), threads}, stream, a, b, small,
                      finish);
}

}  // namespace perceptile::gemm::fp32
