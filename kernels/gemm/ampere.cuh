// The GEMM for sm_80 and later. A block of four warps owns one tile, and two or more blocks share a
// multiprocessor, so one's epilogue overlaps another's product. The tensor cores bound large tiles. Small
// products are bound by the bytes that a multiprocessor can take in, so they get tiles small enough to occupy
// all of them, and a block's warps then split K.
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

template <typename Epilogue, int Rows, int Cols, int Split>
__global__ void __launch_bounds__(tile::BlockProduct<Rows, Cols, Split>::threads)
    kernel(const __grid_constant__ Arguments<Epilogue> args) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  const tile::Place at = args.schedule[static_cast<int>(blockIdx.x)];
  const tile::Shape shape = args.schedule.entries[at.product].shape;
  const auto& [a, b, epilogue, correction, b_is_settled, gate] = args.products[at.product];
  tile::await_earlier_kernels();
  if (!gate.open()) return;

  tile::BlockProduct<Rows, Cols, Split> block;
  block.template add<order_of_a(Epilogue::layout), order_of_b(Epilogue::layout)>(
      a, b, at.row, at.col, ceil_div(shape.depth, tile::step_depth));
  if (Epilogue::can_correct && correction.lower.data != nullptr && correction.gate.open()) {
    block.template add<tile::Major::depth, tile::Major::extent>(
        correction.lower, correction.b, at.row, at.col,
        ceil_div(min(at.row + Rows, shape.rows), tile::step_depth));
  }

  const tile::Destination to{.row = at.row + block.reduced_row(),
                             .col = at.col + block.warp_col,
                             .row_end = min(shape.rows, at.row + Rows),
                             .col_end = min(shape.cols, at.col + Cols),
                             .row_step = 16,
                             .col_step = 0,
                             .chunks = block.reduced_strips};
  if constexpr (Epilogue::exit == Exit::fragments) {
    const int staging = tile::Chunk::bytes + block.reduced_strips * Epilogue::fetched_bytes;
    const auto sums = block.reduce();
    tile::FragmentDrain(epilogue, to, tile::aligned_shared_memory() + tile::warp() * staging).run(sums);
  } else {
    tile::Drain drain(epilogue, to, tile::aligned_shared_memory() + tile::warp() * tile::chunk_bytes);
    drain.run(block.reduce());
  }
#endif
}

}  // namespace perceptile::gemm::ampere
