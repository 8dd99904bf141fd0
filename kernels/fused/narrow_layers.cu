// Several narrow layers in one launch. A warp owns 16 rows from the first layer to the last, and one layer's
// sums become the next one's operand without leaving its registers. The weights come through L1, whose
// bandwidth bounds many rows. Few rows are bound by latency, so a block first asks for all the weights.
#include <algorithm>

#include "fused/slab.cuh"
#include "gemm/infer.cuh"
#include "tile/check.hpp"

namespace perceptile::fused {
namespace {

constexpr int warps = 4;

/// Touches each 32-byte sector, which brings it into L1. Nothing waits for the values.
template <typename T>
__device__ void prefetch(const Layer<T>& layer) {
  constexpr int sector = 32 / sizeof(T);
  constexpr int sectors_in_row = max_narrow_width / sector;
  const int col = static_cast<int>(threadIdx.x) % sectors_in_row * sector;
  for (int row = static_cast<int>(threadIdx.x) / sectors_in_row;
       row < layer.weights.rows && col < layer.weights.cols; row += 32 * warps / sectors_in_row)
    tile::prefetch_to_l1(layer.weights.at(row, col));
  if (8 * static_cast<int>(threadIdx.x) < layer.weights.rows)
    tile::prefetch_to_l1(layer.bias + 8 * threadIdx.x);
}

template <typename T, int Slabs>
__global__ void __launch_bounds__(32 * warps)
    narrow_kernel(const Inputs<T> x, const __grid_constant__ NarrowLayers<T> net) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  const int first_row = 16 * (static_cast<int>(blockIdx.x) * warps + tile::warp());
  tile::await_earlier_kernels();
  if (gridDim.x <= 256) {
    for (int index = 0; index < net.count; ++index) prefetch(net.layers[index]);
  }
  if (first_row >= x.rows()) return;

  Slab values[Slabs];
  load_inputs(x, first_row, 0, slab_depth, values);

#pragma unroll 1
  for (int index = 0; index < net.count; ++index) {
    const Layer<T>& layer = net.layers[index];
    // Part p gives member t the units from `unit_of(p)` on, so parts 2s and 2s + 1 make up slab s.
    const auto unit_of = [](int part) { return part / 2 * slab_depth + part % 2 * 4 + 8 * member(); };
    Quad<float> z[2 * Slabs][2];
#pragma unroll
    for (int part = 0; part < 2 * Slabs; ++part) {
      Sums sums;
      const int first_unit = unit_of(part) - 8 * member();
      if (first_unit < layer.weights.rows) {
#pragma unroll
        for (int slab = 0; slab < Slabs; ++slab)
          sums.add<T>(values[slab], load_weights(layer.weights, first_unit, 8, slab * slab_depth));
      }
      const bool exists = unit_of(part) < layer.weights.rows;
      const Quad<float> bias = exists ? tile::load_quad(layer.bias + unit_of(part)) : Quad<float>{};
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        z[part][half] = sums.quad(half);
        z[part][half] += bias;
      }
    }

    if (index + 1 == net.count) {
#pragma unroll
      for (int i = 0; i < 4 * Slabs; ++i) {
        const int row = first_row + group() + 8 * (i % 2);
        if (row < x.rows() && unit_of(i / 2) < layer.weights.rows)
          gemm::store_output(net.last, row, unit_of(i / 2), z[i / 2][i % 2]);
      }
      return;
    }
    reference::with_constant(net.activation, [&](auto activation) {
      const auto eight = [&](int slab, int half) {
        return pack_eight<T>(gemm::inferred<T>(activation, z[2 * slab][half]),
                             gemm::inferred<T>(activation, z[2 * slab + 1][half]));
      };
#pragma unroll
      for (int slab = 0; slab < Slabs; ++slab) values[slab] = {eight(slab, 0), eight(slab, 1)};
    });
  }
#endif
}

}  // namespace

template <typename T>
void narrow_layers(const gemm::Card& card, const Inputs<T>& x, const NarrowLayers<T>& net,
                   cudaStream_t stream) {
  const bool fits_half = std::all_of(net.layers, net.layers + net.count, [](const Layer<T>& layer) {
    return std::max(layer.weights.rows, layer.weights.cols) <= max_narrow_width / 2;
  });
  constexpr int slabs = max_narrow_width / slab_depth;
  check(launch(card, fits_half ? narrow_kernel<T, slabs / 2> : narrow_kernel<T, slabs>,
               {dim3(ceil_div(x.rows(), 16 * warps)), 32 * warps}, stream, x, net),
        "start the narrow layers");
}

template void narrow_layers(const gemm::Card&, const Inputs<__half>&, const NarrowLayers<__half>&,
                            cudaStream_t);
template void narrow_layers(const gemm::Card&, const Inputs<__nv_bfloat16>&,
                            const NarrowLayers<__nv_bfloat16>&, cudaStream_t);

}  // namespace perceptile::fused
