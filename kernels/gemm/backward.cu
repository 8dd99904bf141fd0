// The gradient of a dense layer's inputs in fp32, behind the kernel ABI.
#include "gemm/in_batches.cuh"
#include "gemm/split_depth.cuh"

namespace perceptile::gemm::fp32 {
namespace {

constexpr int backward_warps = 16;
constexpr int backward_cols = 16;

struct Scaled {
  Quad<float> quad;
  float factor;
};

/// A block owns 16 columns, from top to bottom, so that no sum crosses blocks.
__global__ void __launch_bounds__(32 * backward_warps)
    backward_one_row(const float* delta, Global<const float> weights, float* gradient) {
  __shared__ float parts[backward_warps][backward_cols];
  const int thread = static_cast<int>(threadIdx.x);
  const int first = static_cast<int>(blockIdx.x) * backward_cols;
  const int col = first + thread % 4 * 4;
  tile::await_earlier_kernels();
  Quad<float> sums{};
  const auto add_rows = [&](auto load) {
    in_batches<8, 8 * backward_warps>(
        thread / 4, weights.rows, [&](int row) { return Scaled{load(row), delta[row]}; },
        [&](const Scaled& term) {
          for (int i = 0; i < 4; ++i) sums[i] += term.factor * term.quad[i];
        });
  };
  if (whole_quad(weights, col)) {
    add_rows([&](int row) { return tile::load_quad(weights.at(row, col)); });
  } else {
    add_rows([&](int row) { return load_ragged(weights, row, col); });
  }
  for (int i = 0; i < 4; ++i) {
    for (int distance = 4; distance < 32; distance *= 2)
      sums[i] += __shfl_xor_sync(tile::whole_warp, sums[i], distance);
    if (tile::lane() < 4) parts[thread / 32][tile::lane() * 4 + i] = sums[i];
  }
  __syncthreads();
  if (thread < backward_cols && first + thread < weights.cols) {
    float sum = 0;
    for (const auto& part : parts) sum += part[thread];
    gradient[first + thread] = sum;
  }
}

tile::Shape backward_shape(const perceptile_dims& dims) {
  return {static_cast<int>(dims.rows), static_cast<int>(dims.inputs), static_cast<int>(dims.outputs)};
}

std::int64_t backward_workspace(const perceptile_dims* dims) {
  return Split(backward_shape(*dims)).workspace_bytes();
}

cudaError_t backward(const perceptile_linear_backward_args& args, void* workspace, cudaStream_t stream) {
  const auto [rows, inputs, outputs, activation, variant] = args.dims;
  const auto delta = view(args.delta, rows, outputs);
  const auto weights = view(args.weights, outputs, inputs);
  const auto gradient = view(args.gradient, rows, inputs);
  if (rows == 1) {
    const tile::Grid grid{dim3(ceil_div(weights.cols, backward_cols)), 32 * backward_warps};
    return tile::launch(backward_one_row, grid, stream, delta.data, weights, gradient.data);
  }
  return multiply_batch<Major::extent>(delta, weights, backward_shape(args.dims), Blend{gradient}, workspace,
                                       stream);
}

}  // namespace
}  // namespace perceptile::gemm::fp32

const perceptile_kernel perceptile::builtin::linear_backward =
    describe<perceptile_linear_backward_args, gemm::fp32::backward>(
        PERCEPTILE_LINEAR_BACKWARD, "linear backward", gemm::fp32::backward_workspace);
