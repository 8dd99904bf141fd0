// The plainest Hopper GEMM on the tile layer, to read before kernels/gemm/hopper.cuh. A block owns one 128 x
// 128 tile of c. Two producer warps load 64 steps of K at a time by TMA, and two consumer warpgroups each
// multiply 64 rows by wgmma. It waits for each product and stores straight from registers, which the real
// kernel does not.
#include "plain_gemm.hpp"
#include "tile/launch.cuh"
#include "tile/pipeline.cuh"
#include "tile/tma.cuh"
#include "tile/wgmma.cuh"

namespace perceptile::examples {
namespace {

using Operand = tile::Source<__nv_bfloat16, tile::Major::depth>;  // K runs along its rows
using SharedTile [[maybe_unused]] = tile::Shared<__nv_bfloat16, tile::Major::depth>;

constexpr int side = 128;
constexpr int stages = 4;
constexpr int operand_bytes = side * tile::row_bytes;

__global__ void __launch_bounds__(tile::Pipeline::max_threads, 1)
    plain_gemm_kernel(const __grid_constant__ Operand a, const __grid_constant__ Operand b,
                      tile::Global<float> c, int steps) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  const int top = static_cast<int>(blockIdx.y) * side;
  const int left = static_cast<int>(blockIdx.x) * side;
  tile::Pipeline pipeline(tile::aligned_shared_memory(), stages, 2 * operand_bytes, 1);
  tile::await_earlier_kernels();

  const auto producer = [&](Operand::Reader reader, int offset) {
    for (int step = 0; step < steps; ++step) {
      pipeline.fill(reader.bytes(), [&](tile::Stage stage) {
        reader.copy({stage.address + offset}, stage.full.address, step * tile::step_depth);
      });
    }
  };
  const auto consumer = [&](int warp) {
    // The mainloop: wait for a stage, multiply it, and hand it back to the producers.
    tile::Strip<side> accumulators;
    for (int step = 0; step < steps; ++step) {
      const tile::Stage stage = pipeline.take();
      tile::start_product<side>(accumulators, SharedTile{stage.address}.from(warp / 4 * 64),
                                SharedTile{stage.address + operand_bytes});
      tile::await_products(accumulators);
      pipeline.release(stage);
    }
    // The epilogue: each warp has 16 rows.
    const int first = top + 16 * warp;
    accumulators.map([&](float sum, int row, int col) {
      if (first + row < c.rows && left + col < c.cols) *c.at(first + row, left + col) = sum;
      return sum;
    });
  };
  pipeline.run(
      false, [&] { producer(a.reader(c.rows, top, side), 0); },
      [&] { producer(b.reader(c.cols, left, side), operand_bytes); }, consumer);
#endif
}

}  // namespace

cudaError_t plain_gemm(tile::Global<const __nv_bfloat16> a, tile::Global<const __nv_bfloat16> b,
                       tile::Global<float> c, cudaStream_t stream) {
  Operand left;
  Operand right;
  if (!left.describe(a, side) || !right.describe(b, side)) return cudaErrorInvalidValue;
  constexpr int for_alignment_and_barriers = 2048;
  const tile::Grid grid{.blocks = dim3(ceil_div(c.cols, side), ceil_div(c.rows, side)),
                        .threads = tile::Pipeline::max_threads,
                        .shared_bytes = stages * 2 * operand_bytes + for_alignment_and_barriers};
  return tile::launch(plain_gemm_kernel, grid, stream, left, right, c, ceil_div(a.cols, tile::step_depth));
}

}  // namespace perceptile::examples
