// A new fused kernel from the tile layer: a linear layer, its softmax and the classes' totals.
// docs/internals/kernels.md walks through it. A block owns 64 rows, and each of its warps 16, whose scores
// never leave the registers.
#include "classify.hpp"
#include "tile/block_product.cuh"
#include "tile/drain.cuh"
#include "tile/launch.cuh"

namespace perceptile::examples {
namespace {

using tile::Global;
using tile::Major;
using Block = tile::BlockProduct<64, 64>;

/// Its functions go unused before Ampere, where the kernel is empty.
struct Write {
  Global<float> result;

  [[maybe_unused]] friend __device__ int fetch(const Write& /*e*/, tile::Lines /*lines*/) { return 0; }
  [[maybe_unused]] friend __device__ void finish(const Write& e, tile::Lines lines,
                                                 const tile::PerPass<tile::Quad<float>>& values,
                                                 int /*fetched*/) {
    lines.each([&](int pass, int row) { store_ragged(e.result, row, lines.col, values[pass]); });
  }
};

__global__ void __launch_bounds__(Block::threads)
    classify_kernel(Global<const __half> inputs, Global<const __half> weights,
                    const __grid_constant__ Write write, Global<float> totals) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  const int classes = weights.rows;
  const int top = static_cast<int>(blockIdx.x) * 64;
  tile::await_earlier_kernels();

  Block block;
  block.add<Major::depth, Major::depth>(inputs, weights, top, 0, ceil_div(inputs.cols, tile::step_depth));
  const int first = top + block.warp_row;
  if (first >= inputs.rows) return;

  tile::Strip<64>& strip = block.sums;
  strip.map([&](float z, int /*row*/, int col) { return col < classes ? z : -INFINITY; });
  strip.map_with_row(tile::Max{}, [](float z, float peak) { return expf(z - peak); });
  strip.map_with_row(tile::Sum{}, [](float power, float sum) { return power / sum; });
  strip.map([&](float p, int row, int /*col*/) { return first + row < inputs.rows ? p : 0.0F; });
  strip.reduce_columns(tile::Sum{}, [&](float sum, int col) {
    if (col < classes) *totals.at(first / 16, col) = sum;
  });

  const tile::Destination to{.row = first,
                             .col = 0,
                             .row_end = inputs.rows,
                             .col_end = classes,
                             .row_step = 0,
                             .col_step = 0,
                             .chunks = 1};
  tile::Drain drain(write, to, tile::aligned_shared_memory() + tile::warp() * tile::chunk_bytes);
  drain.run(strip);
#endif
}

}  // namespace

cudaError_t classify(Global<const __half> inputs, Global<const __half> weights, Global<float> probabilities,
                     Global<float> totals, cudaStream_t stream) {
  if (weights.rows > 64 || !inputs.aligned(16) || !weights.aligned(16)) return cudaErrorInvalidValue;
  return tile::launch(classify_kernel, {dim3(ceil_div(inputs.rows, 64)), Block::threads, Block::shared_bytes},
                      stream, inputs, weights, Write{probabilities}, totals);
}

}  // namespace perceptile::examples
