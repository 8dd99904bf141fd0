// The tiled fp32 GEMM, for every card and any alignment. A block owns a tile, and each thread a grid of quads
// in it; where tiles are few, they are narrow, and groups of warps each sum a slice of the depth. Operands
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

/// A tile of `Rows` by `Cols`, of which a thread has `Down` by `Across` quads, `Depth` to a stage. With
/// `InParts`, each row of the grid sums its own part of the depth.
template <int Rows, int Cols, int Down, int Across, int Depth, bool InParts = false>
struct Tile {
  static constexpr int rows = Rows, cols = Cols, down = Down, across = Across, depth = Depth;
  static constexpr bool in_parts = InParts;
  static constexpr int slices = threads * 16 * Down * Across / (Rows * Cols);
  static constexpr int slice_threads = threads / slices;
};
using Large = Tile<128, 256, 2, 4, 8>;
using Small = Tile<64, 64, 1, 1, 16>;
using Deep = Tile<64, 32, 2, 2, 64>;
using Flat = Tile<64, 128, 2, 2, 32, true>;

/// One operand's way from global memory to a thread's registers.
template <Major Order, int Extent, int Quads, int Depth>
class Operand {
 public:
  /// A turning store is spread over the banks by padding or, if it spans many depths, by a swizzle.
  static constexpr bool swizzled = Depth >= 32;
  struct alignas(16) Stage {
    float values[Depth][Extent + (swizzled ? 0 : 4)];
  };

  __device__ Operand(const Global<const float>& matrix, int first, int first_depth)
      : matrix_(matrix),
        row_(thread_row() + (along_depth ? first : 0)),
        col_(thread_col() + (along_depth ? 0 : first)),
        next_(along_depth ? matrix.at(row_, col_ + first_depth) : matrix.at(row_ + first_depth, col_)) {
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
      const int row = thread_row() + rows_on(i);
      const int col = thread_col() + cols_on(i);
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

  __device__ static int thread_row() { return static_cast<int>(threadIdx.x / quads_per_row); }
  __device__ static int thread_col() { return static_cast<int>(threadIdx.x % quads_per_row * 4); }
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

/// A thread's first row and column in the tile, and its slice of the depth.
struct Slot {
  int row, col, slice;
};

/// A warp is 4 x 8 or 8 x 4 threads, so that its reads from shared memory meet in no bank. Four neighbouring
/// lanes form a square, and so read two quads of each operand. Four of one would make `Small` 10% slower.
template <typename T>
__device__ Slot slot_of(int thread) {
  const int warp = thread % T::slice_threads / 32;
  const int slice = T::slices > 1 ? thread / T::slice_threads : 0;
  const int of_four = thread % 32 / 16 * 2 + thread % 2;
  const int of_eight = thread / 2 % 8;
  if constexpr (constexpr int warps_across = T::cols / (32 * T::across); warps_across > 0) {
    return {4 * (warp / warps_across * 4 + of_four), 4 * (warp % warps_across * 8 + of_eight), slice};
  } else {
    return {4 * of_eight, 4 * of_four, slice};
  }
}

/// Calls `finish(row, col, sums)` for each quad of the result that starts inside it.
template <Major OrderA, Major OrderB, typename T, typename Finish>
__global__ void __launch_bounds__(threads, T::down* T::across > 1 ? 1 : 2)
    kernel(const Global<const float> a, const Global<const float> b, const tile::Schedule<1> schedule,
           const Finish finish) {
  using Left = Operand<OrderA, T::rows, T::down, T::depth>;
  using Right = Operand<OrderB, T::cols, T::across, T::depth>;
  constexpr int slice_depth = T::depth / T::slices;
  __shared__ union {
    struct {
      typename Left::Stage left[2];
      typename Right::Stage right[2];
    } stages;
    Quad<float> parts[T::slices > 1 ? 4 * T::across : 1][threads];
  } shared;

  const tile::Shape shape = schedule.entries[0].shape;
  const tile::Place at = schedule[static_cast<int>(blockIdx.x)];
  const int thread = static_cast<int>(threadIdx.x);
  const Slot slot = slot_of<T>(thread);
  const int first_depth = T::in_parts ? static_cast<int>(blockIdx.y) * shape.depth : 0;
  // A ragged tile fetches far more slowly. So one at the edge moves in by whole quads, and drops the sums
  // that are its neighbour's.
  const int top = max(min(at.row, round_up(shape.rows, 4) - T::rows), 0);
  const int side = max(min(at.col, round_up(shape.cols, 4) - T::cols), 0);
  Left left(a, top, first_depth);
  Right right(b, side, first_depth);
  Quad<float> sums[4 * T::down][T::across] = {};
  Quad<float> x[2][T::down];
  Quad<float> y[2][T::across];
  const auto share = [&](int stage) {
    left.share(shared.stages.left[stage]);
    right.share(shared.stages.right[stage]);
    __syncthreads();
  };
  const auto read = [&](int stage, int k) {
    Left::read(shared.stages.left[stage], slot.slice * slice_depth + k, slot.row, x[k % 2]);
    Right::read(shared.stages.right[stage], slot.slice * slice_depth + k, slot.col, y[k % 2]);
  };

  tile::await_earlier_kernels();
  left.fetch(first_depth);
  right.fetch(first_depth);
  share(0);
  read(0, 0);
  for (int done = first_depth, stage = 0; done < first_depth + shape.depth; done += T::depth) {
    left.fetch(done + T::depth);
    right.fetch(done + T::depth);
#pragma unroll
    for (int k = 0; k < slice_depth; ++k) {
      if (k == slice_depth - 1) share(stage ^= 1);  // the last FMAs hide the next stage's first reads
      read(stage, (k + 1) % slice_depth);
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
    const int row = top + i / 4 * (T::rows / T::down) + slot.row + i % 4;
    const int col = side + q * (T::cols / T::across) + slot.col;
    if (row >= at.row && row < shape.rows && col >= at.col && col < shape.cols) finish(row, col, quad);
  };
  constexpr int quads = 4 * T::across;  // in four rows
#pragma unroll
  for (int first = 0; first < 4 * T::down; first += 4) {
    if constexpr (T::slices == 1) {
#pragma unroll
      for (int n = 0; n < quads; ++n)
        emit(first + n / T::across, n % T::across, sums[first + n / T::across][n % T::across]);
    } else {
      static_assert(quads % T::slices == 0, "the slices share out the quads that are to be added up");
      __syncthreads();
#pragma unroll
      for (int n = 0; n < quads; ++n) shared.parts[n][thread] = sums[first + n / T::across][n % T::across];
      __syncthreads();
#pragma unroll
      for (int turn = 0; turn < quads / T::slices; ++turn) {
        const int n = turn * T::slices + slot.slice;
        Quad<float> total{};
#pragma unroll
        for (int other = 0; other < T::slices; ++other)
          total += shared.parts[n][other * T::slice_threads + thread % T::slice_threads];
        emit(first + n / T::across, n % T::across, total);
      }
    }
  }
}

/// With several `parts`, the shape's depth is that of one, and a multiple of the tile's.
template <Major OrderA, Major OrderB, typename T, typename Finish>
[[nodiscard]] cudaError_t launch(const Global<const float>& a, const Global<const float>& b,
                                 tile::Shape shape, const Finish& finish, cudaStream_t stream,
                                 int parts = 1) {
  tile::Schedule<1> schedule{{T::rows, T::cols}};
  schedule.add(shape);
  return tile::launch(kernel<OrderA, OrderB, T, Finish>, {dim3(schedule.tiles, parts), threads}, stream, a, b,
                      schedule, finish);
}

}  // namespace perceptile::gemm::fp32
