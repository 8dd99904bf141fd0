// The skeleton of the kernels that memory bandwidth bounds. Each thread issues the loads of several quads
// before it uses any, which keeps enough bytes in flight.
#pragma once

#include "tile/launch.cuh"
#include "tile/quad.cuh"

namespace perceptile::elementwise {

using tile::Global;
using tile::Quad;

constexpr int map_threads = 256;
constexpr int quads_per_thread = 2;

template <typename Op>
__global__ void __launch_bounds__(map_threads) map_kernel(const Op op, int rows, unsigned quads_per_row) {
  int row[quads_per_thread];
  int col[quads_per_thread];
#pragma unroll
  for (int i = 0; i < quads_per_thread; ++i) {
    const std::uint64_t quad = (std::uint64_t{blockIdx.x} * quads_per_thread + i) * map_threads + threadIdx.x;
    row[i] = static_cast<int>(quad / quads_per_row);
    col[i] = static_cast<int>(quad % quads_per_row * 4);
  }
  tile::await_earlier_kernels();
  decltype(op.fetch(0, 0)) fetched[quads_per_thread];
#pragma unroll
  for (int i = 0; i < quads_per_thread; ++i) {
    if (row[i] < rows) fetched[i] = op.fetch(row[i], col[i]);
  }
#pragma unroll
  for (int i = 0; i < quads_per_thread; ++i) {
    if (row[i] < rows) op.finish(row[i], col[i], fetched[i]);
  }
}

/// Calls `op.finish(row, col, op.fetch(row, col))` for every quad of a matrix.
template <typename Op>
[[nodiscard]] cudaError_t map_quads(const Op& op, int rows, int cols, cudaStream_t stream) {
  const auto quads_per_row = static_cast<unsigned>(ceil_div(cols, 4));
  const auto blocks = ceil_div<std::int64_t>(std::int64_t{rows} * quads_per_row,
                                             std::int64_t{map_threads} * quads_per_thread);
  return tile::launch(map_kernel<Op>, {dim3(blocks), map_threads}, stream, op, rows, quads_per_row);
}

}  // namespace perceptile::elementwise
