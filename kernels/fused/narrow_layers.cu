// Several narrow layers in one launch. A block first copies all their weights to shared memory, in the order
// in which its lanes will want them. A warp then takes 16 rows at a time from the first layer to the last,
// and one layer's sums become the next one's operand without leaving its registers. Shared memory's bandwidth
// bounds many rows, and the latency of that first copy few.
#include <algorithm>

#include "fused/slab.cuh"
#include "gemm/infer.cuh"
#include "tile/check.hpp"

namespace perceptile::fused {
namespace {

constexpr int warps = 8;

/// A layer's units come in parts of 16, two to a slab of the next layer's inputs.
PERCEPTILE_PORTABLE int parts_of(int units) { return 2 * ceil_div(units, slab_depth); }

/// In shared memory, a part is two pieces for each slab and one for its biases. A piece is 16 bytes to a
/// lane.
PERCEPTILE_PORTABLE constexpr int pieces_in_part(int slabs) { return 2 * slabs + 1; }

/// Part p gives member t the four units from `first_unit(p)` + 8t on.
[[maybe_unused]] __device__ int first_unit(int part) { return part / 2 * slab_depth + part % 2 * 4; }

/// Starts this warp's share of the copies, and returns the end of the layer's room.
template <int Slabs, typename T>
__device__ uint4* copy_layer(const Layer<T>& layer, uint4* room) {
  const int pieces = parts_of(layer.weights.rows) * pieces_in_part(Slabs);
  for (int piece = tile::warp(); piece < pieces; piece += warps) {
    const int unit = first_unit(piece / pieces_in_part(Slabs));
    const int within = piece % pieces_in_part(Slabs);
    const bool is_bias = within == 2 * Slabs;
    const int row = is_bias ? unit + 8 * member() : weight_row(unit, 8) + within % 2 * 2;
    const int col = is_bias ? 0 : within / 2 * slab_depth + 8 * member();
    uint4* target = room + 32 * piece + tile::lane();
    if (row < layer.weights.rows && col < layer.weights.cols) {
      tile::copy_piece(static_cast<std::uint32_t>(__cvta_generic_to_shared(target)),
                       is_bias ? static_cast<const void*>(layer.bias + row) : layer.weights.at(row, col));
    } else {
      *target = {};
    }
  }
  return room + 32 * pieces;
}

template <int Slabs, typename T>
__device__ void through_layers(const NarrowLayers<T>& net, const uint4* pieces, Slab (&values)[Slabs],
                               int first_row, int rows) {
  pieces += tile::lane();
#pragma unroll 1
  for (int index = 0; index < net.count; ++index) {
    const int parts = parts_of(net.layers[index].weights.rows);
    Quad<float> z[2 * Slabs][2] = {};
#pragma unroll
    for (int part = 0; part < 2 * Slabs; ++part) {
      if (part % 2 == 0 && part >= parts) break;
      Sums sums;
#pragma unroll
      for (int slab = 0; slab < Slabs; ++slab)
        sums.add<T>(values[slab], {pieces[64 * slab], pieces[64 * slab + 32]});
      const Quad<float> bias = tile::load_quad(reinterpret_cast<const float*>(pieces + 64 * Slabs));
      pieces += 32 * pieces_in_part(Slabs);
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
        const int unit = first_unit(i / 2) + 8 * member();
        if (row < rows && unit < net.layers[index].weights.rows)
          gemm::store_output(net.last, row, unit, z[i / 2][i % 2]);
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
}

template <typename T, int Slabs>
__global__ void __launch_bounds__(32 * warps, Slabs == 2 ? 2 : 1)
    narrow_kernel(const Inputs<T> x, const __grid_constant__ NarrowLayers<T> net, const bool settled) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  extern __shared__ uint4 pieces[];
  if (!settled) tile::await_earlier_kernels();
  uint4* room = pieces;
  for (int index = 0; index < net.count; ++index) room = copy_layer<Slabs>(net.layers[index], room);
  tile::commit_copies();
  if (settled) tile::await_earlier_kernels();

  // Neighbouring tiles go to different blocks, so that a few rows spread over the card.
  int first_row = 16 * static_cast<int>(tile::warp() * gridDim.x + blockIdx.x);
  const int stride = 16 * warps * static_cast<int>(gridDim.x);
  bool copied = false;
#pragma unroll 1
  do {
    Slab values[Slabs];
    load_inputs(x, first_row, 0, slab_depth, values);
    if (!copied) {
      tile::await_copies<0>();
      __syncthreads();
      copied = true;
    }
    if (first_row < x.rows()) through_layers(net, pieces, values, first_row, x.rows());
    first_row += stride;
  } while (first_row < x.rows());
#endif
}

template <typename T>
int slabs_of(const NarrowLayers<T>& net) {
  const bool fits_half = std::all_of(net.layers, net.layers + net.count, [](const Layer<T>& layer) {
    return std::max(layer.weights.rows, layer.weights.cols) <= max_narrow_width / 2;
  });
  return max_narrow_width / slab_depth / (fits_half ? 2 : 1);
}

}  // namespace

template <typename T>
int shared_bytes(const NarrowLayers<T>& net) {
  int parts = 0;
  for (int index = 0; index < net.count; ++index) parts += parts_of(net.layers[index].weights.rows);
  return parts * pieces_in_part(slabs_of(net)) * 32 * static_cast<int>(sizeof(uint4));
}

template <typename T>
void narrow_layers(const gemm::Card& card, const Inputs<T>& x, const NarrowLayers<T>& net, bool settled,
                   cudaStream_t stream) {
  const int bytes = shared_bytes(net);
  const bool half = slabs_of(net) == 2;
  const int resident = card.multiprocessors * (half && 2 * bytes < card.shared_bytes ? 2 : 1);
  const tile::Grid grid{dim3(std::min(ceil_div(x.rows(), 32), resident)), 32 * warps,
                        static_cast<std::size_t>(bytes)};
  check(launch(card, half ? narrow_kernel<T, 2> : narrow_kernel<T, 4>, grid, stream, x, net, settled),
        "start the narrow layers");
}

template int shared_bytes(const NarrowLayers<__half>&);
template int shared_bytes(const NarrowLayers<__nv_bfloat16>&);
template void narrow_layers(const gemm::Card&, const Inputs<__half>&, const NarrowLayers<__half>&, bool,
                            cudaStream_t);
template void narrow_layers(const gemm::Card&, const Inputs<__nv_bfloat16>&,
                            const NarrowLayers<__nv_bfloat16>&, bool, cudaStream_t);

}  // namespace perceptile::fused
