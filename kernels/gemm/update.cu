// A dense layer's update in fp32, behind the kernel ABI.
#include "elementwise/map.cuh"
#include "gemm/fp32_product.cuh"

namespace perceptile::gemm::fp32 {
namespace {

/// For elementwise::map_quads over the weights.
struct UpdateFromOneRow {
  struct Fetched {
    Quad<float> weights, input;
    float delta;
  };

  const float* delta;
  Global<const float> input;
  Global<float> weights;
  float* bias;
  float alpha;
  float beta;

  [[nodiscard]] __device__ Fetched fetch(int row, int col) const {
    return {beta == 0 ? Quad<float>{} : load_ragged(weights, row, col), load_ragged(input, 0, col),
            delta[row]};
  }

  __device__ void finish(int row, int col, Fetched in) const {
    const float step = alpha * in.delta;
    for (int i = 0; i < 4; ++i) in.weights[i] = fmaf(step, in.input[i], beta * in.weights[i]);
    store_ragged(weights, row, col, in.weights);
    if (col == 0) bias[row] = (beta == 0 ? 0 : beta * bias[row]) + step;
  }
};

/// A block of 32 warps owns 32 columns.
__global__ void __launch_bounds__(1024)
    blend_column_sums(Global<const float> delta, float* bias, float alpha, float beta) {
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
  if (tile::lane() == 0 && first + warp < delta.cols) {
    bias[first + warp] = alpha * sum + (beta == 0 ? 0 : beta * bias[first + warp]);
  }
}

/// A column past the weights holds the bias's sums.
struct BlendWithBias {
  Blend weights;
  float* bias;

  __device__ void operator()(int row, int col, Quad<float> sums) const {
    if (col < weights.result.cols) return weights(row, col, sums);
    bias[row] = weights.alpha * sums[0] + (weights.beta == 0 ? 0 : weights.beta * bias[row]);
  }
};

cudaError_t update(const perceptile_weight_update_args& args, void* /*workspace*/, cudaStream_t stream) {
  const auto [rows, inputs, outputs, activation, variant] = args.dims;
  const auto delta = view(args.delta, rows, outputs);
  const auto input = view(args.input, rows, inputs);
  const auto weights = view(args.weights, outputs, inputs);
  auto* bias = static_cast<float*>(args.bias);
  if (rows == 1) {
    const UpdateFromOneRow op{delta.data, input, weights, bias, args.alpha, args.beta};
    return elementwise::map_quads(op, weights.rows, weights.cols, stream);
  }
  const BlendWithBias finish{{weights, args.alpha, args.beta}, bias};
  const tile::Shape with_ones{weights.rows, round_up(weights.cols, 4) + 1, delta.rows};
  const tile::Shape shape{weights.rows, weights.cols, delta.rows};
  const bool fused = is_thin(shape) && is_thin(with_ones);
  const cudaError_t error =
      multiply<Major::extent, Major::extent>(delta, input, fused ? with_ones : shape, finish, stream);
  if (fused || error != cudaSuccess) return error;
  return tile::launch(blend_column_sums, {dim3(ceil_div(delta.cols, 32)), 1024}, stream, delta, bias,
                      args.alpha, args.beta);
}

}  // namespace
}  // namespace perceptile::gemm::fp32

const perceptile_kernel perceptile::builtin::weight_update =
    describe<perceptile_weight_update_args, gemm::fp32::update>(PERCEPTILE_WEIGHT_UPDATE, "weight update");
