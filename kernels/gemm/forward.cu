// A dense layer's forward pass in fp32, behind the kernel ABI.
#include <array>

#include "gemm/in_batches.cuh"
#include "gemm/split_depth.cuh"
#include "reference/activation.hpp"

namespace perceptile::gemm::fp32 {
namespace {

constexpr int forward_threads = 128;

/// Up to this many sums, the card holds a block for each at once.
constexpr int few_sums = 1024;

/// A block owns one output of one sample.
__global__ void __launch_bounds__(forward_threads)
    forward_by_sums(Global<const float> input, Global<const float> weights, const float* bias,
                    Activation activation, Global<float> z, Global<float> output) {
  const int thread = static_cast<int>(threadIdx.x);
  const int unit = static_cast<int>(blockIdx.x);
  const int sample = static_cast<int>(blockIdx.y);
  const float* row = weights.at(unit, 0);
  const float* values = input.at(sample, 0);
  const int in_quads = weights.aligned(16) && input.aligned(16) ? weights.cols / 4 * 4 : 0;
  tile::await_earlier_kernels();
  const float unit_bias = bias[unit];
  float sum = 0;
  in_batches<3, 4 * forward_threads>(
      4 * thread, in_quads,
      [&](int col) { return std::array{tile::load_quad(row + col), tile::load_quad(values + col)}; },
      [&](const auto& pair) {
        for (int i = 0; i < 4; ++i) sum += pair[0][i] * pair[1][i];
      });
  in_batches<8, forward_threads>(
      in_quads + thread, weights.cols, [&](int col) { return std::array{row[col], values[col]}; },
      [&](const auto& pair) { sum += pair[0] * pair[1]; });
  sum = tile::reduce_block(sum) + unit_bias;
  if (thread == 0) {
    *z.at(sample, unit) = sum;
    *output.at(sample, unit) = reference::activate(activation, sum).value;
  }
}

/// Out of line, or a large tile would hold 128 copies of every activation.
__device__ __noinline__ Quad<float> activated(Activation activation, Quad<float> z) {
  reference::with_constant(activation, [&](auto constant) {
    for (float& value : z.values) value = reference::activate(constant, value).value;
  });
  return z;
}

struct Activate {
  Global<const float> bias;
  Activation activation;
  Global<float> z;
  Global<float> output;

  __device__ void operator()(int row, int col, Quad<float> sums) const {
    sums += load_ragged(bias, 0, col);
    store_ragged(z, row, col, sums);
    store_ragged(output, row, col, activation == Activation::identity ? sums : activated(activation, sums));
  }
};

tile::Shape forward_shape(const perceptile_dims& dims) {
  return {static_cast<int>(dims.rows), static_cast<int>(dims.outputs), static_cast<int>(dims.inputs)};
}

std::int64_t forward_workspace(const perceptile_dims* dims) {
  return Split(forward_shape(*dims)).workspace_bytes();
}

cudaError_t forward(const perceptile_linear_forward_args& args, void* workspace, cudaStream_t stream) {
  const auto [rows, inputs, outputs, activation, variant] = args.dims;
  const auto input = view(args.input, rows, inputs);
  const auto weights = view(args.weights, outputs, inputs);
  const Activate finish{view(perceptile_input{args.bias, 0}, 1, outputs), Activation{activation},
                        view(args.z, rows, outputs), view(args.output, rows, outputs)};
  if (rows == 1 || rows * outputs <= few_sums) {
    return tile::launch(forward_by_sums, {dim3(weights.rows, input.rows), forward_threads}, stream, input,
                        weights, finish.bias.data, finish.activation, finish.z, finish.output);
  }
  return multiply_batch<Major::depth>(input, weights, forward_shape(args.dims), finish, workspace, stream);
}

}  // namespace
}  // namespace perceptile::gemm::fp32

const perceptile_kernel perceptile::builtin::linear_forward =
    describe<perceptile_linear_forward_args, gemm::fp32::forward>(PERCEPTILE_LINEAR_FORWARD, "linear forward",
                                                                  gemm::fp32::forward_workspace,
                                                                  reference::every_activation);
