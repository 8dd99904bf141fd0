// One layer for a few rows. A block owns 16 rows by 16 units, and its warps split K. The latency of L2 bounds
// it, so a warp asks for several slabs at once, and for its first weights before the layer below has
// finished.
#include "fused/launch.cuh"
#include "fused/slab.cuh"
#include "gemm/infer.cuh"
#include "tile/check.hpp"

namespace perceptile::fused {
namespace {

constexpr int depth_warps = 8;

template <typename T>
__global__ void __launch_bounds__(32 * depth_warps, 2)
    few_rows_kernel(const Source<T> x, const Global<const T> weights, const gemm::Infer<T> epilogue,
                    const bool settled) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  __shared__ Quad<float> parts[depth_warps][2][32];
  const int first_unit = 16 * static_cast<int>(blockIdx.x);
  const int first_row = 16 * static_cast<int>(blockIdx.y);
  const int warp = tile::warp();
  constexpr int slabs_in_flight = 4;
  constexpr int stride = depth_warps * slab_depth;

  SlabSums sums;
  if (!settled) tile::await_earlier_kernels();
  int depth = warp * slab_depth;
#pragma unroll 1
  do {
    Slab w[slabs_in_flight];
    Slab inputs[slabs_in_flight];
#pragma unroll
    for (int i = 0; i < slabs_in_flight; ++i) w[i] = load_weights(weights, first_unit, depth + i * stride);
    if (settled && depth < stride) tile::await_earlier_kernels();
    load_inputs(x, first_row, x.rows, depth, stride, inputs);
#pragma unroll
    for (int i = 0; i < slabs_in_flight; ++i) sums.add<T>(inputs[i], w[i]);
    depth += slabs_in_flight * stride;
  } while (depth < weights.cols);

  const int row = first_row + group() + 8 * warp;
  const int unit = first_unit + 4 * member();
  const bool finishes = warp < 2 && row < x.rows && unit < weights.rows;
  Quad<float> z = finishes ? tile::load_quad(epilogue.bias + unit) : Quad<float>{};
  for (int half = 0; half < 2; ++half) parts[warp][half][tile::lane()] = sums.quad(half);
  __syncthreads();
  if (!finishes) return;
  for (const auto& part : parts) z += part[warp][tile::lane()];
  reference::with_constant(epilogue.activation,
                           [&](auto activation) { z = gemm::inferred<T>(activation, z); });
  gemm::store_output(epilogue, row, unit, z);
#endif
}

}  // namespace

template <typename T>
void few_rows(const gemm::Card& card, const Inputs<T>& x, Global<const T> weights,
              const gemm::Infer<T>& epilogue, bool settled, cudaStream_t stream) {
  const dim3 blocks(ceil_div(weights.rows, 16), ceil_div(x.rows(), 16));
  check(launch(card, few_rows_kernel<T>, {blocks, 32 * depth_warps}, stream, Source<T>(x), weights, epilogue,
               settled),
        "start a layer");
}

template void few_rows(const gemm::Card&, const Inputs<__half>&, Global<const __half>,
                       const gemm::Infer<__half>&, bool, cudaStream_t);
template void few_rows(const gemm::Card&, const Inputs<__nv_bfloat16>&, Global<const __nv_bfloat16>,
                       const gemm::Infer<__nv_bfloat16>&, bool, cudaStream_t);

}  // namespace perceptile::fused
