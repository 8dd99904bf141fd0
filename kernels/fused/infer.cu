// Inference through a stack of layers in one launch. A block copies the weights once, and then takes one tile
// of rows after another through all of them.
#include "fused/launch.cuh"
#include "fused/layers.cuh"
#include "tile/check.hpp"

namespace perceptile::fused {
namespace {

template <typename Element>
__device__ void store_patch(const Global<Element>& to, const Patch& patch, const Sums& sums) {
  struct alignas(2 * sizeof(Element)) Pair {
    Element low, high;
  };
  const bool in_pairs = to.aligned(sizeof(Pair)) && to.cols % 2 == 0;
  patch.each_piece([&](int first, int first_col) {
    const int col = first_col + Sums::col(0);
#pragma unroll
    for (int i = first; i < first + 4; i += 2) {
      const int row = patch.row + Sums::row(i);
      if (row >= to.rows || col >= to.cols) continue;
      const Pair pair{static_cast<Element>(sums.values[i]), static_cast<Element>(sums.values[i + 1])};
      if (in_pairs) {
        *reinterpret_cast<Pair*>(to.at(row, col)) = pair;
        continue;
      }
      *to.at(row, col) = pair.low;
      if (col + 1 < to.cols) *to.at(row, col + 1) = pair.high;
    }
  });
}

template <typename T, bool Wgmma>
__global__ void __launch_bounds__(threads, 2)
    infer_kernel(const __grid_constant__ Stack<T> stack, const __grid_constant__ Inputs<T> x,
                 const __grid_constant__ gemm::Infer<T> last, const bool settled) {
  if constexpr (has_path<Wgmma>) {
    const Plan& plan = stack.plan;
    Block<T, Wgmma> block(stack);
    if (!settled) tile::await_earlier_kernels();
    block.copy_weights();
    if (settled) tile::await_earlier_kernels();
    const int stride = plan.rows * plan.blocks;
#pragma unroll 1
    for (std::int64_t next = plan.rows * blockIdx.x; next < x.rows(); next += stride) {
      const auto first = static_cast<int>(next);
      const int live = min(plan.rows, x.rows() - first);
      const int rows = round_up(live, 16);
      if (thread() < plan.rows) prefetch_row(x, next + stride + thread());
      load_rows(slice(x, first, live), 0, block.values(0), rows, plan.layers[0].inputs);
      tile::await_copies<0>();
      block.end_stage();
      block.template forward<false>(
          rows, [](const Patch& /*patch*/, Sums& /*sums*/) {},
          [&](const Patch& patch, const Sums& sums) {
            last.wide.data != nullptr ? store_patch(last.wide.slice(first, live), patch, sums)
                                      : store_patch(last.rounded.slice(first, live), patch, sums);
          });
    }
  }
}

}  // namespace

template <typename T>
void infer(const gemm::Card& card, const Stack<T>& stack, const Inputs<T>& x, const gemm::Infer<T>& last,
           bool settled, cudaStream_t stream) {
  const tile::Grid grid{dim3(stack.plan.blocks), threads, launch_bytes(stack.plan)};
  check(launch(card, card.path == gemm::Path::wgmma ? infer_kernel<T, true> : infer_kernel<T, false>, grid,
               stream, stack, x, last, settled),
        "start the narrow layers");
}

template void infer(const gemm::Card&, const Stack<__half>&, const Inputs<__half>&, const gemm::Infer<__half>&,
                    bool, cudaStream_t);
template void infer(const gemm::Card&, const Stack<__nv_bfloat16>&, const Inputs<__nv_bfloat16>&,
                    const gemm::Infer<__nv_bfloat16>&, bool, cudaStream_t);

}  // namespace perceptile::fused
