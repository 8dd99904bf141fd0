// A dense layer's update in fp32, behind the kernel ABI.
#include "elementwise/map.cuh"
#include "gemm/fp32_product.cuh"

namespace perceptile::gemm::fp32 {
namespace {

/// A column past the weights holds the bias's sums.
struct BlendWithBias {
  Blend weights;
  float* bias;

  __device__ void operator()(int row, int col, Quad<float> sums) const {
    col < weights.result.cols ? weights(row, col, sums) : blend_bias(row, sums[0]);
  }

  __device__ void blend_bias(int row, float sum) const {
    bias[row] = weights.alpha * sum + (weights.beta == 0 ? 0 : weights.beta * bias[row]);
  }
};

/// For elementwise::map_quads over the weights.
struct UpdateFromOneRow {
  struct Fetched {
    Quad<float> weights, input;
    float delta;
  };

  const float* delta;
  Global<const float> input;
  BlendWithBias blend;

  [[nodiscard]] __device__ Fetched fetch(int row, int col) const {
    const auto& [weights, alpha, beta] = blend.weights;
    return {beta == 0 ? Quad<float>{} : load_ragged(weights, row, col), load_ragged(input, 0, col),
            delta[row]};
  }

  __device__ void finish(int row, int col, Fetched in) const {
    const auto& [weights, alpha, beta] = blend.weights;
    const float step = alpha * in.delta;
    for (int i = 0; i < 4; ++i) in.weights[i] = fmaf(step, in.input[i], beta * in.weights[i]);
    store_ragged(weights, row, col, in.weights);
    if (col == 0) blend.blend_bias(row, in.delta);
  }
};

/// A block of 32 warps owns 32 columns.
__global__ void __launch_bounds__(1024)
    blend_column_sums(Global<const float> delta, const BlendWithBias finish) {
  __shared__ float parts[32][33];
  const int first = static_cast<int>(blockIdx.x) * 32;
  const int warp = tile::warp();
  tile::await_earlier_kernels();
  float sum = 0;
  if (first + tile::lane() < delta.cols) {
    for (int row = warp; row < delta.rows; row += 32) sum += *delta.at(row, first + tile::lane());
  }
  parts[warp][tile::lane()] = sum;
  __syncthreads();
  sum = tile::reduce_lanes(parts[tile::lane()][warp]);
  if (tile::lane() == 0 && first + warp < delta.cols) finish.blend_bias(first + warp, sum);
}

constexpr int few_rows = 4;
constexpr int units_per_warp = 4;

/// For up to `few_rows` samples, where the stores are the bound. A warp owns 128 columns of a few units, and
/// keeps the samples' inputs for those columns in registers.
__global__ void __launch_bounds__(threads)
    update_from_few_rows(Global<const float> delta, Global<const float> input, unsigned blocks_across,
                         const BlendWithBias finish) {
  const int col = static_cast<int>(blockIdx.x % blocks_across * 32 + threadIdx.x % 32) * 4;
  const int first =
      static_cast<int>(blockIdx.x / blocks_across * (threads / 32) + threadIdx.x / 32) * units_per_warp;
  tile::await_earlier_kernels();
  if (col >= input.cols) return;
  Quad<float> x[few_rows] = {};
  float d[few_rows][units_per_warp] = {};
#pragma unroll
  for (int row = 0; row < few_rows; ++row) {
    if (row >= input.rows) continue;
    x[row] = load_ragged(input, row, col);
#pragma unroll
    for (int i = 0; i < units_per_warp; ++i) d[row][i] = *delta.at(row, min(first + i, delta.cols - 1));
  }
#pragma unroll
  for (int i = 0; i < units_per_warp; ++i) {
    if (first + i >= delta.cols) break;
    Quad<float> sums{};
    float total = 0;
#pragma unroll
    for (int row = 0; row < few_rows; ++row) {
      for (int j = 0; j < 4; ++j) sums[j] += d[row][i] * x[row][j];
      total += d[row][i];
    }
    finish.weights(first + i, col, sums);
    if (col == 0) finish.blend_bias(first + i, total);
  }
}

cudaError_t update(const perceptile_weight_update_args& args, void* /*workspace*/, cudaStream_t stream) {
  const auto [rows, inputs, outputs, activation, variant] = args.dims;
  const auto delta = view(args.delta, rows, outputs);
  const auto input = view(args.input, rows, inputs);
  const auto weights = view(args.weights, outputs, inputs);
  const BlendWithBias finish{{weights, args.alpha, args.beta}, static_cast<float*>(args.bias)};
  if (rows == 1)
    return elementwise::map_quads(UpdateFromOneRow{delta.data, input, finish}, weights.rows, weights.cols,
                                  stream);
  if (rows <= few_rows && inputs > 0) {
    const unsigned across = ceil_div(weights.cols, 128);
    const dim3 blocks(across * ceil_div(weights.rows, threads / 32 * units_per_warp));
    return tile::launch(update_from_few_rows, {blocks, threads}, stream, delta, input, across, finish);
  }
  const tile::Shape with_ones{weights.rows, round_up(weights.cols, 4) + 1, delta.rows};
  const tile::Shape shape{weights.rows, weights.cols, delta.rows};
  const bool fused = is_thin(shape) && is_thin(with_ones);
  const cudaError_t error =
      multiply<Major::extent, Major::extent>(delta, input, fused ? with_ones : shape, finish, stream);
  if (fused || error != cudaSuccess) return error;
  return tile::launch(blend_column_sums, {dim3(ceil_div(delta.cols, 32)), 1024}, stream, delta, finish);
}

}  // namespace
}  // namespace perceptile::gemm::fp32

const perceptile_kernel perceptile::builtin::weight_update =
    describe<perceptile_weight_update_args, gemm::fp32::update>(PERCEPTILE_WEIGHT_UPDATE, "weight update");
