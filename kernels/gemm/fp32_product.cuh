// Chooses the fp32 kernel for a product.
#pragma once

#include "builtin.hpp"
#include "gemm/fp32.cuh"
#include "gemm/thin.cuh"

namespace perceptile::gemm::fp32 {

using builtin::view;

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

/// Tiles would be mostly empty, or too few to finish a small product sooner.
inline bool is_thin(tile::Shape shape) {
  const double sums = static_cast<double>(shape.rows) * shape.cols;
  return std::min(shape.rows, shape.cols) <= 16 || (sums <= 2e5 && sums * shape.depth <= 4e7) ||
         (shape.depth <= 8 && sums <= 1e6);
}

/// What a product takes in each tile. The unit is a `Small` tile's time for one term of its sums.
struct Costs {
  int multiprocessors = 0;

  [[nodiscard]] cudaError_t ask_device() {
    int device = 0;
    if (const cudaError_t error = cudaGetDevice(&device)) return error;
    return cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device);
  }

  template <typename T>
  [[nodiscard]] double waves(tile::Shape shape, int parts = 1) const {
    return ceil_div(parts * tile::Tiling{T::rows, T::cols}.count(shape), multiprocessors);
  }

  [[nodiscard]] double large(tile::Shape shape) const { return waves<Large>(shape) * 5 * shape.depth; }
  [[nodiscard]] double small(tile::Shape shape) const { return waves<Small>(shape) * shape.depth; }
  /// Adding up the slices takes as long as 128 more of the depth.
  [[nodiscard]] double deep(tile::Shape shape) const {
    return waves<Deep>(shape) * 0.4 * (shape.depth + 128);
  }
  /// The constant is for storing the parts and adding them up.
  [[nodiscard]] double in_parts(tile::Shape part, int count) const {
    return waves<Flat>(part, count) * 1.35 * part.depth + 210;
  }
  [[nodiscard]] double least(tile::Shape shape) const {
    return std::min({large(shape), small(shape), deep(shape)});
  }
};

template <Major OrderA, Major OrderB, typename Finish>
[[nodiscard]] cudaError_t multiply(const Global<const float>& a, const Global<const float>& b,
                                   tile::Shape shape, const Finish& finish, cudaStream_t stream) {
  Costs costs;
  if (const cudaError_t error = costs.ask_device()) return error;
  if (is_thin(shape)) return thin::launch<OrderA, OrderB>(a, b, shape, finish, costs.multiprocessors, stream);
  const double least = costs.least(shape);
  if (costs.small(shape) == least) return launch<OrderA, OrderB, Small>(a, b, shape, finish, stream);
  if (costs.large(shape) == least) return launch<OrderA, OrderB, Large>(a, b, shape, finish, stream);
  return launch<OrderA, OrderB, Deep>(a, b, shape, finish, stream);
}

}  // namespace perceptile::gemm::fp32
