// The fp32 GEMM for products that are small, or short along one axis. Latency or a single walk over the large
// operand bounds them, so nothing is staged: a thread loads 4 x 4 values of each operand and keeps 4 x 4
// sums. A block's threads are spread over rows, columns and slices of the depth in whatever way fills the
// card.
#pragma once

#include <bit>

#include "tile/launch.cuh"
#include "tile/quad.cuh"
#include "tile/scheduler.hpp"
#include "tile/warp.cuh"

namespace perceptile::gemm::thin {

using tile::Global;
using tile::Major;
using tile::Quad;
constexpr int thread_bits = 8;
constexpr int threads = 1 << thread_bits;

/// The powers of two by which a block's threads are spread. Together they make `thread_bits`.
struct Spread {
  int down, across, slices;

  static Spread of(tile::Shape shape, bool b_along_depth, int multiprocessors) {
    const auto bits_for = [](int size) {
      return static_cast<int>(std::bit_width(static_cast<unsigned>(ceil_div(size, 4) - 1)));
    };
    const std::int64_t squares = std::int64_t{ceil_div(shape.rows, 4)} * ceil_div(shape.cols, 4);
    // Eight neighbours along b's rows read a whole line. A thread with many steps wants more blocks beside
    // it.
    const int deepest = std::min(bits_for(std::max(shape.depth, 1)), thread_bits);
    int slices = b_along_depth ? std::min(deepest, 3) : 0;
    const auto wanted_blocks = [&] {
      return (shape.depth >> slices) > 64 ? 3 * multiprocessors : multiprocessors * 9 / 10;
    };
    while (slices < deepest && (squares << slices) / threads < wanted_blocks()) ++slices;
    const int rest = thread_bits - slices;
    const int down = std::max(std::min(bits_for(shape.rows), b_along_depth ? rest / 2 : (rest - 1) / 2),
                              rest - bits_for(shape.cols));
    return {down, rest - down, slices};
  }
};

/// 4 x 4 values of an operand, as they are stored.
template <Major Order>
struct Square {
  Quad<float> quads[4];

  template <bool Whole>
  __device__ static Square load(const Global<const float>& matrix, int index, int depth) {
    const int row = Order == Major::depth ? index : depth;
    const int col = Order == Major::depth ? depth : index;
    Square square;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if constexpr (Whole) {  // a row past the last reaches only sums outside the result
        square.quads[i] =
            tile::load_quad(matrix.at(Order == Major::depth ? min(row + i, matrix.rows - 1) : row + i, col));
      } else {
        square.quads[i] = row + i < matrix.rows ? load_ragged(matrix, row + i, col) : Quad<float>{};
      }
    }
    return square;
  }

  __device__ static bool is_whole(const Global<const float>& matrix, int index) {
    return matrix.aligned(16) && (Order == Major::depth || index + 4 <= matrix.cols);
  }

  [[nodiscard]] __device__ float at(int index, int depth) const {
    return Order == Major::depth ? quads[index][depth] : quads[depth][index];
  }
};

/// Calls `finish(row, col, sums)` for each quad of the result that starts inside it. If `shape` has a quad of
/// columns past the last of b's, b has ones there.
template <Major OrderA, Major OrderB, typename Finish>
__global__ void __launch_bounds__(threads, 2)
    kernel(const Global<const float> a, const Global<const float> b, const tile::Shape shape,
           const Spread spread, const unsigned blocks_across, const Finish finish) {
  __shared__ Quad<float> parts[4 * threads];
  const int thread = static_cast<int>(threadIdx.x);
  const int square_bits = spread.down + spread.across;
  const int slices = 1 << spread.slices;
  // Neighbouring threads are neighbours along b's rows.
  const int slice = OrderB == Major::depth ? thread & (slices - 1) : thread >> square_bits;
  const int square = OrderB == Major::depth ? thread >> spread.slices : thread & ((1 << square_bits) - 1);
  const int first_row = static_cast<int>(blockIdx.x / blocks_across) << (spread.down + 2);
  const int first_col = static_cast<int>(blockIdx.x % blocks_across) << (spread.across + 2);
  const auto row_of = [&](int patch) { return first_row + 4 * (patch >> spread.across); };
  const auto col_of = [&](int patch) { return first_col + 4 * (patch & ((1 << spread.across) - 1)); };
  const int row = row_of(square);
  const int col = col_of(square);

  Quad<float> sums[4] = {};
  const auto add = [&](const Square<OrderA>& x, const Square<OrderB>& y) {
#pragma unroll
    for (int n = 0; n < 64; ++n) sums[n / 4 % 4][n % 4] += x.at(n / 4 % 4, n / 16) * y.at(n % 4, n / 16);
  };
  tile::await_earlier_kernels();
  if (row < shape.rows && col < shape.cols) {
    const int stride = 4 * slices;
    int depth = 4 * slice;
    if (Square<OrderA>::is_whole(a, row) && Square<OrderB>::is_whole(b, col)) {
      const auto left = [&](int at) { return Square<OrderA>::template load<true>(a, row, at); };
      const auto right = [&](int at) { return Square<OrderB>::template load<true>(b, col, at); };
#pragma unroll 1
      for (; depth + stride + 4 <= shape.depth; depth += 2 * stride) {
        const Square<OrderB> y[2] = {right(depth), right(depth + stride)};
        const Square<OrderA> x[2] = {left(depth), left(depth + stride)};
        add(x[0], y[0]);
        add(x[1], y[1]);
      }
      if (depth + 4 <= shape.depth) {
        add(left(depth), right(depth));
        depth += stride;
      }
    }
#pragma unroll 1
    for (; depth < shape.depth; depth += stride) {
      Square<OrderB> y = Square<OrderB>::template load<false>(b, col, depth);
      for (int i = 0; i < 4 && OrderB == Major::extent && col >= b.cols; ++i) y.quads[i][0] = 1;
      add(Square<OrderA>::template load<false>(a, row, depth), y);
    }
  }

#pragma unroll
  for (int i = 0; i < 4; ++i) parts[i * threads + thread] = sums[i];
  __syncthreads();
  const int lane_bits = min(max(spread.slices - 2, 0), 5);  // that add up one quad
#pragma unroll 1
  for (int quad = thread >> lane_bits; quad < 4 << square_bits; quad += threads >> lane_bits) {
    const int patch = quad & ((1 << square_bits) - 1);
    const int i = quad >> square_bits;
    const int first = thread & ((1 << lane_bits) - 1);
    Quad<float> total{};
    for (int part = first; part < slices; part += 1 << lane_bits)
      total += parts[i * threads +
                     (OrderB == Major::depth ? patch << spread.slices | part : part << square_bits | patch)];
    for (float& sum : total.values) sum = tile::reduce_lanes(sum, 1 << lane_bits);
    if (first == 0 && row_of(patch) + i < shape.rows && col_of(patch) < shape.cols)
      finish(row_of(patch) + i, col_of(patch), total);
  }
}

template <Major OrderA, Major OrderB, typename Finish>
[[nodiscard]] cudaError_t launch(const Global<const float>& a, const Global<const float>& b,
                                 tile::Shape shape, const Finish& finish, int multiprocessors,
                                 cudaStream_t stream) {
  const Spread spread = Spread::of(shape, OrderB == Major::depth, multiprocessors);
  const unsigned across = ceil_div(shape.cols, 4 << spread.across);
  return tile::launch(kernel<OrderA, OrderB, Finish>,
                      {dim3(across * ceil_div(shape.rows, 4 << spread.down)), threads}, stream, a, b, shape,
                      spread, across, finish);
}

}  // namespace perceptile::gemm::thin
