// The tiled fp32 GEMM, for every card and any alignment. A block owns a tile, and each thread a grid of quads
// in it; where tiles are few, each warp sums a slice of the depth for the whole of a narrow one. Operands
// pass through registers into shared memory, turned so that a thread's values for one depth are neighbours.
// With 8 x 16 sums a thread, 128 of every 134 instructions in the inner loop are the FMAs that bound it.
#pragma once

#include "tile/launch.cuh"
#include "tile/quad.cuh"
#include "tile/scheduler.hpp"

namespace perceptile::gemm::fp32 {

using tile::Global;
using tile::Major;
using tile::Quad;
constexpr int threads = 256;

/// A tile of `Rows` by `Cols`, of which a thread has `Down` by `Across` quads, `Depth` to a stage.
template <int Rows, int Cols, int Down, int Across, int Depth>
struct Tile {
  static constexpr int rows = Rows, cols = Cols, down = Down, across = Across, depth = Depth;
  static constexpr int slices = threads * 16 * Down * Across / (Rows * Cols);
};
using Large = Tile<128, 256, 2, 4, 8>;
using Small = Tile<64, 64, 1, 1, 16>;
using Deep = Tile<64, 32, 2, 2, 64>;

/// One operand's way from global memory to a thread's registers.
template <Major Order, int Extent, int Quads, int Depth>
class Operand {
 public:
  /// A turning store is spread over the banks by padding or, if it spans many depths, by a swizzle.
  static constexpr bool swizzled = Depth >= 32;
  struct alignas(16) Stage {
    float values[Depth][Extent + (swizzled ? 0 : 4)];
  };

  __device__ Operand(const Global<const float>& matrix, int first)
      : matrix_(matrix),
        row_(own_row() + (along_depth ? first : 0)),
        col_(own_col() + (along_depth ? 0 : first)),
        next_(matrix.at(row_, col_)) {
    const bool is_inside = first + Extent <= (along_depth ? matrix.rows : matrix.cols);
    last_whole_ = is_inside && matrix.aligned(16) ? (along_depth ? matrix.cols : matrix.rows) - Depth : -1;
  }

  /// Takes the stages in order. No FMA overlaps this, so a whole stage costs only a test and its loads.
  __device__ void fetch(int depth) {
    if (depth <= last_whole_) [[likely]] {
#pragma unroll
      for (int i = 0; i < loads; ++i)
        fetched_[i] = tile::load_quad(next_ + rows_on(i) * matrix_.pitch + cols_on(i));
      next_ += along_depth ? Depth : Depth * matrix_.pitch;
    } else {
      const int row = row_ + (along_depth ? 0 : depth);
      const int col = col_ + (along_depth ? depth : 0);
#pragma unroll
      for (int i = 0; i < loads; ++i) {
        fetched_[i] = row + rows_on(i) < matrix_.rows
                          ? load_ragged(matrix_, row + rows_on(i), col + cols_on(i))
                          : Quad<float>{};
      }
    }
  }

  __device__ void share(Stage& stage) const {
#pragma unroll
    for (int i = 0; i < loads; ++i) {
      const int row = own_row() + rows_on(i);
      const int col = own_col() + cols_on(i);
      if constexpr (along_depth) {
        for (int j = 0; j < 4; ++j) stage.values[col + j][place(col, row)] = fetched_[i][j];
      } else {
        tile::store_quad(&stage.values[row][col], fetched_[i]);
      }
    }
  }

  __device__ static void read(const Stage& stage, int depth, int offset, Quad<float> (&quads)[Quads]) {
#pragma unroll
    for (int q = 0; q < Quads; ++q)
      quads[q] = tile::load_quad(&stage.values[depth][place(depth, Extent / Quads * q + offset)]);
  }

 private:
  static constexpr bool along_depth = Order == Major::depth;
  static constexpr int stored_rows = along_depth ? Extent : Depth;
  static constexpr int quads_per_row = (along_depth ? std::min(Depth, 32) : Extent) / 4;
  static constexpr int row_step = threads / quads_per_row;
  static constexpr int loads = Extent * Depth / 4 / threads;
  static_assert(loads * threads * 4 == Extent * Depth && stored_rows % row_step == 0);

  __device__ static int own_row() { return static_cast<int>(threadIdx.x / quads_per_row); }
  __device__ static int own_col() { return static_cast<int>(threadIdx.x % quads_per_row * 4); }
  __device__ static constexpr int rows_on(int load) { return load * row_step % stored_rows; }
  __device__ static constexpr int cols_on(int load) {
    return load * row_step / stored_rows * quads_per_row * 4;
  }
  __device__ static int place(int depth, int index) {
    return swizzled && along_depth ? index ^ (depth & 28) : index;
  }

  Global<const float> matrix_;
  int row_;
  int col_;
  const float* next_;
  int last_whole_;
  Quad<float> fetched_[loads];
};

/// Calls `finish(row, col, sums)` for each quad of the result that starts inside it.
template <Major OrderA, Major OrderB, typename T, typename Finish>
__global__ void __launch_bounds__(threads, T::down* T::across > 1 ? 1 : 2)
    kernel(const Global<const float> a, const Global<const float> b, const tile::Schedule<1> schedule,
           const Finish finish) {
  using Left = Operand<OrderA, T::rows, T::down, T::depth>;
  using Right = Operand<OrderB, T::cols, T::across, T::depth>;
  constexpr int own_depth = T::depth / T::slices;
  __shared__ union {
    struct {
      typename Left::Stage left[2];
      typename Right::Stage right[2];
    } stages;
    Quad<float> parts[T::slices > 1 ? 4 * T::across : 1][threads];
  } shared;

  const tile::Shape shape = schedule.entries[0].shape;
  const tile::Place at = schedule[static_cast<int>(blockIdx.x)];
  // A warp is 4 x 8 or 8 x 4 threads, so that each of its reads from shared memory is one transaction.
  const int thread = static_cast<int>(threadIdx.x);
  const int own_row = 4 * (T::slices > 1 ? thread % 32 / 4 : thread / 64 * 4 + thread % 32 / 8);
  const int own_col = 4 * (T::slices > 1 ? thread % 4 : thread / 32 % 2 * 8 + thread % 8);
  const int slice = T::slices > 1 ? thread / 32 : 0;
  Left left(a, at.row);
  Right right(b, at.col);
  Quad<float> sums[4 * T::down][T::across] = {};
  Quad<float> x[2][T::down];
  Quad<float> y[2][T::across];
  const auto share = [&](int stage) {
    left.share(shared.stages.left[stage]);
    right.share(shared.stages.right[stage]);
    __syncthreads();
  };
  const auto read = [&](int stage, int k) {
    Left::read(shared.stages.left[stage], slice * own_depth + k, own_row, x[k % 2]);
    Right::read(shared.stages.right[stage], slice * own_depth + k, own_col, y[k % 2]);
  };

  tile::await_earlier_kernels();
  left.fetch(0);
  right.fetch(0);
  share(0);
  read(0, 0);
  for (int done = 0, stage = 0; done < shape.depth; done += T::depth) {
    left.fetch(done + T::depth);
    right.fetch(done + T::depth);
#pragma unroll
    for (int k = 0; k < own_depth; ++k) {
      if (k == own_depth - 1) share(stage ^= 1);  // the last FMAs hide the next stage's first reads
      read(stage, (k + 1) % own_depth);
#pragma unroll
      for (int j = 0; j < 4 * T::across; ++j) {
#pragma unroll
        for (int n = 0; n < 4 * T::down; ++n) {
          const int i =
              j % 2 == 0 ? n : 4 * T::down - 1 - n;  // to and fro, so that one factor is always reused
          sums[i][j / 4][j % 4] += x[k % 2][i / 4][i % 4] * y[k % 2][j / 4][j % 4];
        }
      }
    }
  }

  const auto emit = [&](int i, int q, Quad<float> quad) {
    const int row = at.row + i / 4 * (T::rows / T::down) + own_row + i % 4;
    const int col = at.col + q * (T::cols / T::across) + own_col;
    if (row < shape.rows && col < shape.cols) finish(row, col, quad);
  };
  constexpr int quads = 4 * T::across;  // in four rows
#pragma unroll
  for (int first = 0; first < 4 * T::down; first += 4) {
    if constexpr (T::slices == 1) {
#pragma unroll
      for (int n = 0; n < quads; ++n)
        emit(first + n / T::across, n % T::across, sums[first + n / T::across][n % T::across]);
    } else {
      static_assert(T::slices == quads, "each warp adds up one of a lane's quads");
      __syncthreads();
#pragma unroll
      for (int n = 0; n < quads; ++n) shared.parts[n][thread] = sums[first + n / T::across][n % T::across];
      __syncthreads();
      Quad<float> total{};
#pragma unroll
      for (int other = thread % 32; other < threads; other += 32) total += shared.parts[slice][other];
      emit(first + slice / T::across, slice % T::across, total);
    }
  }
}

template <Major OrderA, Major OrderB, typename T, typename Finish>
[[nodiscard]] cudaError_t launch(const Global<const float>& a, const Global<const float>& b,
                                 tile::Shape shape, const Finish& finish, cudaStream_t stream) {
  tile::Schedule<1> schedule{{T::rows, T::cols}};
  schedule.add(shape);
  return tile::launch(kernel<OrderA, OrderB, T, Finish>, {dim3(schedule.tiles), threads}, stream, a, b,
                      schedule, finish);
}

}  // namespace perceptile::gemm::fp32
