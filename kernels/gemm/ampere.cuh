// The GEMM for sm_80 and later. A block of four warps owns one tile, and two or more blocks share a
// multiprocessor, so one's epilogue overlaps another's product. Reading fragments from shared memory bounds
// its speed.
#pragma once

#include "gemm/gemm.hpp"
#include "gemm/sweep_epilogues.cuh"
#include "tile/block_product.cuh"
#include "tile/drain.cuh"
#include "tile/launch.cuh"

namespace perceptile::gemm::ampere {

template <typename Epilogue>
struct Arguments {
  Product<Epilogue> products[Epilogue::group];
  tile::Schedule<Epilogue::group> schedule;
};

template <typename Epilogue, int Rows, int Cols>
__global__ void __launch_bounds__(tile::BlockProduct<Rows, Cols>::threads)
    kernel(const __grid_constant__ Arguments<Epilogue> args) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  const tile::Place at = args.schedule[static_cast<int>(blockIdx.x)];
  const tile::Shape shape = args.schedule.entries[at.product].shape;
  const auto& [a, b, epilogue, correction, b_is_settled, gate] = args.products[at.product];
  tile::await_earlier_kernels();
  if (!gate.open()) return;

  tile::BlockProduct<Rows, Cols> block;
  block.template add<order_of_a(Epilogue::layout), order_of_b(Epilogue::layout)>(
      a, b, at.row, at.col, ceil_div(shape.depth, tile::step_depth));
  if (Epilogue::can_correct && correction.lower.data != nullptr && correction.gate.open()) {
    block.template add<tile::Major::depth, tile::Major::extent>(
        correction.lower, correction.b, at.row, at.col,
        ceil_div(min(at.row + Rows, shape.rows), tile::step_depth));
  }

  const tile::Destination to{.row = at.row + block.warp_row,
                             .col = at.col + block.warp_col,
                             .row_end = shape.rows,
                             .col_end = shape.cols,
                             .row_step = 16,
                             .col_step = 0,
                             .chunks = block.strips};
  if constexpr (Epilogue::exit == Exit::fragments) {
    const int staging = tile::Chunk::bytes + block.strips * Epilogue::fetched_bytes;
    tile::FragmentDrain(epilogue, to, tile::aligned_shared_memory() + tile::warp() * staging).run(block.sums);
  } else {
    tile::Drain(epilogue, to, tile::aligned_shared_memory() + tile::warp() * tile::chunk_bytes)
        .run(block.sums);
  }
#endif
}

}  // namespace perceptile::gemm::ampere
