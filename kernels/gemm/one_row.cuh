// A layer's three products for a single sample. Each walks the weights once, so L2's bandwidth bounds the
// large layers and its latency the small.
#pragma once

#include "elementwise/map.cuh"
#include "reference/activation.hpp"
#include "tile/warp.cuh"

namespace perceptile::gemm::one_row {

using tile::Global;
using tile::Quad;

constexpr int forward_warps = 4;

/// A warp owns one output.
__global__ void __launch_bounds__(32 * forward_warps)
    forward(Global<const float> input, Global<const float> weights, const float* bias, Activation activation,
            float* z, float* output) {
  const int unit = static_cast<int>(blockIdx.x) * forward_warps + tile::warp();
  tile::await_earlier_kernels();
  if (unit >= weights.rows) return;
  const float* row = weights.at(unit, 0);
  const int in_quads = weights.aligned(16) && input.aligned(16) ? weights.cols / 4 * 4 : 0;
  float sum = tile::lane() == 0 ? bias[unit] : 0.0F;
#pragma unroll 8
  for (int col = 4 * tile::lane(); col < in_quads; col += 128) {
    const Quad<float> w = tile::load_quad(row + col);
    const Quad<float> x = tile::load_quad(input.data + col);
    sum += (w[0] * x[0] + w[1] * x[1]) + (w[2] * x[2] + w[3] * x[3]);
  }
#pragma unroll 16
  for (int col = in_quads + tile::lane(); col < weights.cols; col += 32) sum += row[col] * input.data[col];
  sum = tile::reduce_lanes(sum);
  if (tile::lane() == 0) {
    z[unit] = sum;
    output[unit] = reference::activate(activation, sum).value;
  }
}

constexpr int backward_warps = 16;
constexpr int backward_cols = 16;

/// A block owns 16 columns, from top to bottom, so that no sum crosses blocks.
__global__ void __launch_bounds__(32 * backward_warps)
    backward(const float* delta, Global<const float> weights, float* gradient) {
  __shared__ float parts[backward_warps][backward_cols];
  const int thread = static_cast<int>(threadIdx.x);
  const int first = static_cast<int>(blockIdx.x) * backward_cols;
  const int col = first + thread % 4 * 4;
  tile::await_earlier_kernels();
  Quad<float> sums{};
  const auto add_rows = [&](auto load) {
#pragma unroll 8
    for (int row = thread / 4; row < weights.rows; row += 8 * backward_warps) {
      const Quad<float> w = load(row);
      for (int i = 0; i < 4; ++i) sums[i] += delta[row] * w[i];
    }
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

/// For elementwise::map_quads over the weights.
struct Update {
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

}  // namespace perceptile::gemm::one_row
