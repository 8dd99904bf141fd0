// A block owns 16 rows. Its warps split the hidden layer's units, which are K on the way up and the columns
// on the way down, and in between each thread has one score. The latency of L2 bounds it, so a warp asks for
// several slabs at once.
#include "elementwise/row_loss.cuh"
#include "fused/output_layer.hpp"
#include "fused/slab.cuh"
#include "tile/check.hpp"
#include "tile/launch.cuh"

namespace perceptile::fused {
namespace {

constexpr int warps = 8;
constexpr int block_rows = 16;
static_assert(32 * warps == block_rows * max_fused_outputs);

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
constexpr int stride = warps * slab_depth;

/// A warp's slabs of 16 rows at `first_unit`, `first_unit` + `stride` and so on.
struct Slabs {
  static constexpr int count = 4;

  Slab slabs[count];

  template <typename T>
  __device__ void load(const Global<const T>& matrix, int first_row, int first_unit) {
#pragma unroll
    for (int i = 0; i < count; ++i) {
      const int col = first_unit + i * stride + 8 * member();
      const auto piece = [&](int row) {
        return row < matrix.rows && col < matrix.cols ? *reinterpret_cast<const uint4*>(matrix.at(row, col))
                                                      : uint4{};
      };
      slabs[i] = {piece(first_row + group()), piece(first_row + group() + 8)};
    }
  }
};

/// Stores (deltas * weights) * slopes for one slab. Each word of the weights is turned over as an 8 by 8
/// matrix, which leaves a lane with the sums of the eight units whose slopes it holds.
template <typename T>
__device__ void send_down(const tile::Fragment<T, tile::Side::left>& deltas, const Slab& weights,
                          const Slab& slopes, const Global<T>& below, int first_row, int first_unit) {
  using Right = tile::Fragment<T, tile::Side::right>;
  using tile::transposed;
  const auto& [low, high] = weights;
  tile::Strip<slab_depth> sums;
  tile::mma(sums, 0, deltas,
            Right{{transposed(low.x), transposed(high.x), transposed(low.y), transposed(high.y)}});
  tile::mma(sums, 16, deltas,
            Right{{transposed(low.z), transposed(high.z), transposed(low.w), transposed(high.w)}});
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const uint4 words = half == 0 ? slopes.first : slopes.second;
    Quad<float> quads[] = {widen(tile::from_bits<T>({words.x, words.y})),
                           widen(tile::from_bits<T>({words.z, words.w}))};
#pragma unroll
    for (int i = 0; i < 8; ++i) quads[i / 4][i % 4] *= sums.values[i / 2 * 4 + 2 * half + i % 2];
    const int row = first_row + group() + 8 * half;
    const int unit = first_unit + 8 * member();
    const uint2 left = tile::to_bits<T>(quads[0]);
    const uint2 right = tile::to_bits<T>(quads[1]);
    if (row < below.rows && unit < below.cols)
      *reinterpret_cast<uint4*>(below.at(row, unit)) = {left.x, left.y, right.x, right.y};
  }
}
#endif

template <typename T>
__global__ void __launch_bounds__(32 * warps, 2)
    output_layer_kernel(const __grid_constant__ OutputLayer<T> layer) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  __shared__ float parts[warps][block_rows][max_fused_outputs];
  __shared__ float scores[block_rows][max_fused_outputs];
  __shared__ __align__(4) T deltas[block_rows][max_fused_outputs];
  const int first_row = block_rows * static_cast<int>(blockIdx.x);
  const int first_unit = tile::warp() * slab_depth;
  const int local_row = static_cast<int>(threadIdx.x) / max_fused_outputs;
  const int output = static_cast<int>(threadIdx.x) % max_fused_outputs;
  const int row = first_row + local_row;
  const int outputs = row < layer.scores.rows ? layer.scores.cols : 0;
  constexpr int round = Slabs::count * stride;

  // Phase 1: the forward product. It ends with this warp's last weights at hand.
  Slabs weights;
  weights.load(layer.weights, 0, first_unit);
  float score = output < outputs ? layer.bias[output] : 0;
  tile::await_earlier_kernels();
  const reference::RowTarget wanted = outputs > 0 ? layer.targets[row] : reference::RowTarget{};
  SlabSums sums;
  Slabs slopes;
  int unit = first_unit;
#pragma unroll 1
  for (;; unit += round) {
    Slabs inputs;
    inputs.load(layer.inputs, first_row, unit);
    const bool is_last = unit + round >= layer.weights.cols;
    if (is_last) slopes.load(layer.slopes, first_row, unit);
#pragma unroll
    for (int i = 0; i < Slabs::count; ++i) sums.add<T>(inputs.slabs[i], weights.slabs[i]);
    if (is_last) break;
    weights.load(layer.weights, 0, unit + round);
  }
#pragma unroll
  for (int i = 0; i < sums.strip.size; ++i)
    parts[tile::warp()][sums.strip.row(i)][sums.strip.col(i)] = sums.strip.values[i];
  __syncthreads();

  // Phase 2: the loss's gradient, by half a warp for each row.
  for (const auto& part : parts) score += part[local_row][output];
  if (output < outputs) *layer.scores.at(row, output) = score;
  scores[local_row][output] = score;
  deltas[local_row][output] = static_cast<T>(0.0F);
  __syncwarp();
  elementwise::row_loss(
      layer.loss, scores[local_row], outputs, wanted, max_fused_outputs, [&](int k, float delta) {
        *layer.delta.at(row, k) = deltas[local_row][k] = static_cast<T>(layer.delta_scale * delta);
      });
  __syncthreads();

  // Phase 3: the backward product, from the last units to the first.
  tile::Fragment<T, tile::Side::left> left;
  for (int i = 0; i < 4; ++i)
    left.words[i] = reinterpret_cast<std::uint32_t&>(deltas[group() + i % 2 * 8][2 * member() + i / 2 * 8]);
#pragma unroll 1
  for (;; unit -= round) {
#pragma unroll
    for (int i = 0; i < Slabs::count; ++i) {
      if (unit + i * stride < layer.weights.cols)
        send_down(left, weights.slabs[i], slopes.slabs[i], layer.delta_below, first_row, unit + i * stride);
    }
    if (unit == first_unit) break;
    weights.load(layer.weights, 0, unit - round);
    slopes.load(layer.slopes, first_row, unit - round);
  }
#endif
}

}  // namespace

template <typename T>
void train_output_layer(const OutputLayer<T>& layer, cudaStream_t stream) {
  if (layer.weights.rows > max_fused_outputs) throw Error("the fused output layer has at most 16 units");
  check(tile::launch(output_layer_kernel<T>, {dim3(ceil_div(layer.scores.rows, block_rows)), 32 * warps},
                     stream, layer),
        "start the output layer");
}

template void train_output_layer(const OutputLayer<__half>&, cudaStream_t);
template void train_output_layer(const OutputLayer<__nv_bfloat16>&, cudaStream_t);

}  // namespace perceptile::fused
