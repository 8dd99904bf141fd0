// A layer's three products for a single sample. Each walks the weights once, so L2's bandwidth bounds the
// large layers and its latency the small.
#pragma once

#include <array>

#include "elementwise/map.cuh"
#include "reference/activation.hpp"
#include "tile/warp.cuh"

namespace perceptile::gemm::one_row {

using tile::Global;
using tile::Quad;

/// Calls `use(load(i))` for i = first, first + Stride, ... below `end`, with `Batch` loads under way at a
/// time. Past the end it passes zeros.
template <int Batch, int Stride, typename Load, typename Use>
__device__ void in_batches(int first, int end, Load load, Use use) {
#pragma unroll 1
  for (; first < end; first += Batch * Stride) {
    decltype(load(0)) loaded[Batch] = {};
#pragma unroll
    for (int i = 0; i < Batch; ++i) {
      if (first + i * Stride < end) loaded[i] = load(first + i * Stride);
    }
#pragma unroll
    for (const auto& values : loaded) use(values);
  }
}

constexpr int forward_threads = 128;

/// A block owns one output.
static __global__ void __launch_bounds__(forward_threads)
    forward(Global<const float> input, Global<const float> weights, const float* bias, Activation activation,
            float* z, float* output) {
  const int thread = static_cast<int>(threadIdx.x);
  const int unit = static_cast<int>(blockIdx.x);
  const float* row = weights.at(unit, 0);
  const int in_quads = weights.aligned(16) && input.aligned(16) ? weights.cols / 4 * 4 : 0;
  tile::await_earlier_kernels();
  const float own_bias = bias[unit];
  float sum = 0;
  in_batches<3, 4 * forward_threads>(
      4 * thread, in_quads,
      [&](int col) { return std::array{tile::load_quad(row + col), tile::load_quad(input.data + col)}; },
      [&](const auto& pair) {
        for (int i = 0; i < 4; ++i) sum += pair[0][i] * pair[1][i];
      });
  in_batches<8, forward_threads>(
      in_quads + thread, weights.cols, [&](int col) { return std::array{row[col], input.data[col]}; },
      [&](const auto& pair) { sum += pair[0] * pair[1]; });
  sum = tile::reduce_block(sum) + own_bias;
  if (thread == 0) {
    z[unit] = sum;
    output[unit] = reference::activate(activation, sum).value;
  }
}

constexpr int backward_warps = 16;
constexpr int backward_cols = 16;

struct Scaled {
  Quad<float> quad;
  float factor;
};

/// A block owns 16 columns, from top to bottom, so that no sum crosses blocks.
static __global__ void __launch_bounds__(32 * backward_warps)
    backward(const float* delta, Global<const float> weights, float* gradient) {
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
