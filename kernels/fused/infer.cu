// Inference through a narrow net in one launch. A block copies the weights once, and each of its warpgroups
// then takes one tile of rows after another through all layers. The tensor cores bound many rows at the full
// width, memory the narrower ones, and the latency of that first copy few rows.
#include "fused/chain.cuh"
#include "fused/launch.cuh"
#include "tile/check.hpp"

namespace perceptile::fused {
namespace {

template <typename Element>
__device__ void store_scores(const Global<Element>& to, int first_row, int first_col,
                             const Strip<16>& scores) {
  struct alignas(2 * sizeof(Element)) Pair {
    Element low, high;
  };
  const int row = first_row + scores.row(0);
  const int col = first_col + scores.col(0);
  Element* const corner = to.at(row, col);
  const auto each = [&](int step, auto store) {
#pragma unroll
    for (int i = 0; i < scores.size; i += step) {
      const int down = i / 2 % 2 * 8;
      const int across = i / 4 * 8 + i % 2;
      if (down < to.rows - row && across < to.cols - col)
        store(corner + down * to.pitch + across, scores.values + i);
    }
  };
  if (to.aligned(sizeof(Pair)) && to.cols % 2 == 0) {
    return each(2, [](Element* at, const float* values) {
      *reinterpret_cast<Pair*>(at) = {static_cast<Element>(values[0]), static_cast<Element>(values[1])};
    });
  }
  each(1, [](Element* at, const float* values) { *at = static_cast<Element>(values[0]); });
}

template <typename T, int Width, bool Wgmma>
__global__ void __launch_bounds__(128 * inference_groups(Width), inference_blocks(Width))
    infer_kernel(const __grid_constant__ Stack<T> stack, const __grid_constant__ Source<T> x,
                 const __grid_constant__ gemm::Infer<T> last, const bool settled) {
  if constexpr (has_path<Wgmma>) {
    const Chain<T, Width, Wgmma> chain(stack);
    // Neighbouring tiles go to different blocks, so that a few rows spread over the card.
    int top = (tile::warp() / 4 * stack.plan.blocks + static_cast<int>(blockIdx.x)) * tile_rows;
    const int stride = inference_groups(Width) * stack.plan.blocks * tile_rows;
    require_shared_from(stack.plan.weights);
    if (!settled) tile::await_earlier_kernels();
    Slab slab{};
    chain.weights().template copy<128 * inference_groups(Width)>([&] {
      if (settled) tile::await_earlier_kernels();
      slab = load_slab(x, top + tile::row_in_group(), x.rows, 0);
    });
    tile::publish_operands<Wgmma>();
    __syncthreads();
#pragma unroll 1
    for (; top < x.rows; top += stride) {
      const int row = top + tile::row_in_group();
      Strip<Width> sums = chain.weights().template biases<Width>(0);
      chain.add_inputs(sums, x, row, x.rows, slab, [](Operand<T, slab_depth>& inputs, int /*depth*/) {
        // ReLU could hide an infinite input, but not a NaN.
        for (int i = 0; i < slab_depth / 2; i += 2) inputs.word(i) = tile::infinity_to_nan<T>(inputs.word(i));
      });
      const Operand<T, Width> values =
          chain.template through_hidden<false>(sums, [](int /*layer*/) { return Kept<T>{}; });
      slab = load_slab(x, row + stride, x.rows, 0);
#pragma unroll 1
      for (int unit = 0; unit < stack.plan.outputs; unit += 16) {
        const Strip<16> scores = chain.scores(values, unit);
        last.wide.data != nullptr ? store_scores(last.wide, row, unit, scores)
                                  : store_scores(last.rounded, row, unit, scores);
      }
    }
  }
}

}  // namespace

template <typename T>
void infer(const gemm::Card& card, const Stack<T>& stack, const Inputs<T>& x, const gemm::Infer<T>& last,
           bool settled, cudaStream_t stream) {
  const auto kernel = with_kernel_for(card, stack.plan, [](auto width, auto wgmma) {
    return &infer_kernel<T, decltype(width)::value, decltype(wgmma)::value>;
  });
  const tile::Grid grid{dim3(stack.plan.blocks), 128 * inference_groups(stack.plan.width),
                        static_cast<std::size_t>(stack.plan.shared_bytes)};
  check(launch(card, kernel, grid, stream, stack, Source<T>(x), last, settled), "start the narrow layers");
}

template void infer(const gemm::Card&, const Stack<__half>&, const Inputs<__half>&,
                    const gemm::Infer<__half>&, bool, cudaStream_t);
template void infer(const gemm::Card&, const Stack<__nv_bfloat16>&, const Inputs<__nv_bfloat16>&,
                    const gemm::Infer<__nv_bfloat16>&, bool, cudaStream_t);

}  // namespace perceptile::fused
