// A dense layer's operations, and the plain product, in fp32 behind the kernel ABI.
#include "builtin.hpp"
#include "gemm/fp32.cuh"
#include "gemm/one_row.cuh"

namespace perceptile::gemm {
namespace {

using builtin::view;
using tile::Global;
using tile::Major;
using tile::Quad;

struct AddBias {
  Global<const float> bias;
  Global<float> z;

  __device__ void operator()(int row, int col, Quad<float> sums) const {
    const Quad<float> added = load_ragged(bias, 0, col);
    for (int i = 0; i < 4; ++i) sums[i] += added[i];
    store_ragged(z, row, col, sums);
  }
};

struct Blend {
  Global<float> result;
  float alpha = 1;
  float beta = 0;

  __device__ void operator()(int row, int col, Quad<float> sums) const {
    const Quad<float> old = beta == 0 ? Quad<float>{} : load_ragged(result, row, col);
    for (int i = 0; i < 4; ++i) sums[i] = fmaf(alpha, sums[i], beta * old[i]);
    store_ragged(result, row, col, sums);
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

cudaError_t forward(const perceptile_linear_forward_args& args, void* workspace, cudaStream_t stream) {
  const auto [rows, inputs, outputs, activation, variant] = args.dims;
  const auto input = view(args.input, rows, inputs);
  const auto weights = view(args.weights, outputs, inputs);
  const auto bias = view(perceptile_input{args.bias, 0}, 1, outputs);
  const auto z = view(args.z, rows, outputs);
  if (rows == 1) {
    const tile::Grid grid{dim3(weights.rows), one_row::forward_threads};
    return tile::launch(one_row::forward, grid, stream, input, weights, bias.data, Activation{activation},
                        z.data, static_cast<float*>(args.output.data));
  }
  const tile::Shape shape{z.rows, z.cols, input.cols};
  if (const auto error =
          fp32::multiply<Major::depth, Major::depth>(input, weights, shape, AddBias{bias, z}, stream)) {
    return error;
  }
  // Beside an fp32 product this pass costs little, and it spares the product 128 inlined activations a
  // thread.
  const perceptile_activation_forward_args activate{args.dims, {z.data, z.pitch}, args.output};
  return static_cast<cudaError_t>(builtin::activation_forward.launch(&activate, workspace, stream));
}

cudaError_t backward(const perceptile_linear_backward_args& args, void* /*workspace*/, cudaStream_t stream) {
  const auto [rows, inputs, outputs, activation, variant] = args.dims;
  const auto delta = view(args.delta, rows, outputs);
  const auto weights = view(args.weights, outputs, inputs);
  const auto gradient = view(args.gradient, rows, inputs);
  if (rows == 1) {
    const tile::Grid grid{dim3(ceil_div(weights.cols, one_row::backward_cols)), 32 * one_row::backward_warps};
    return tile::launch(one_row::backward, grid, stream, delta.data, weights, gradient.data);
  }
  return fp32::multiply<Major::depth, Major::extent>(delta, weights, {delta.rows, weights.cols, delta.cols},
                                                     Blend{gradient}, stream);
}

cudaError_t update(const perceptile_weight_update_args& args, void* /*workspace*/, cudaStream_t stream) {
  const auto [rows, inputs, outputs, activation, variant] = args.dims;
  const auto delta = view(args.delta, rows, outputs);
  const auto input = view(args.input, rows, inputs);
  const auto weights = view(args.weights, outputs, inputs);
  auto* bias = static_cast<float*>(args.bias);
  if (rows == 1) {
    const one_row::Update op{delta.data, input, weights, bias, args.alpha, args.beta};
    return elementwise::map_quads(op, weights.rows, weights.cols, stream);
  }
  if (const auto error =
          fp32::multiply<Major::extent, Major::extent>(delta, input, {weights.rows, weights.cols, delta.rows},
                                                       Blend{weights, args.alpha, args.beta}, stream)) {
    return error;
  }
  return tile::launch(blend_column_sums, {dim3(ceil_div(delta.cols, 32)), 1024}, stream, delta, bias,
                      args.alpha, args.beta);
}

cudaError_t plain(const perceptile_gemm_args& args, void* /*workspace*/, cudaStream_t stream) {
  const auto [rows, depth, cols, activation, layout] = args.dims;
  const auto a = layout == PERCEPTILE_TN ? view(args.a, depth, rows) : view(args.a, rows, depth);
  const auto b = layout == PERCEPTILE_NT ? view(args.b, cols, depth) : view(args.b, depth, cols);
  const Blend blend{view(args.c, rows, cols), args.alpha, args.beta};
  const tile::Shape shape{blend.result.rows, blend.result.cols, static_cast<int>(depth)};
  if (layout == PERCEPTILE_NT) return fp32::multiply<Major::depth, Major::depth>(a, b, shape, blend, stream);
  if (layout == PERCEPTILE_NN) return fp32::multiply<Major::depth, Major::extent>(a, b, shape, blend, stream);
  if (layout == PERCEPTILE_TN)
    return fp32::multiply<Major::extent, Major::extent>(a, b, shape, blend, stream);
  return cudaErrorInvalidValue;
}

}  // namespace
}  // namespace perceptile::gemm

namespace perceptile::builtin {

const perceptile_kernel linear_forward =
    describe<perceptile_linear_forward_args, gemm::forward>(PERCEPTILE_LINEAR_FORWARD, "linear forward");
const perceptile_kernel linear_backward =
    describe<perceptile_linear_backward_args, gemm::backward>(PERCEPTILE_LINEAR_BACKWARD, "linear backward");
const perceptile_kernel weight_update =
    describe<perceptile_weight_update_args, gemm::update>(PERCEPTILE_WEIGHT_UPDATE, "weight update");
const perceptile_kernel product = describe<perceptile_gemm_args, gemm::plain>(PERCEPTILE_GEMM, "gemm");

}  // namespace perceptile::builtin
