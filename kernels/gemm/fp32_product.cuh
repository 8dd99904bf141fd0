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

template <Major OrderA, Major OrderB, typename Finish>
[[nodiscard]] cudaError_t multiply(const Global<const float>& a, const Global<const float>& b,
                                   tile::Shape shape, const Finish& finish, cudaStream_t stream) {
  int device = 0;
  int multiprocessors = 0;
  if (const cudaError_t error = cudaGetDevice(&device)) return error;
  if (const cudaError_t error =
          cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device))
    return error;
  if (is_thin(shape)) return thin::launch<OrderA, OrderB>(a, b, shape, finish, multiprocessors, stream);

  // Waves of tiles, by each tile's time. Adding up the slices takes as long as 128 more of the depth.
  const auto cost = [&]<typename T>(T /*tile*/, double time, int extra_depth = 0) {
    return ceil_div(tile::Tiling{T::rows, T::cols}.count(shape), multiprocessors) * time *
           (shape.depth + extra_depth);
  };
  const double large = cost(Large{}, 5);
  const double small = cost(Small{}, 1);
  if (cost(Deep{}, 0.4, 128) < std::min(large, small))
    return launch<OrderA, OrderB, Deep>(a, b, shape, finish, stream);
  return large < small ? launch<OrderA, OrderB, Large>(a, b, shape, finish, stream)
                       : launch<OrderA, OrderB, Small>(a, b, shape, finish, stream);
}

}  // namespace perceptile::gemm::fp32
