#pragma once

/// Marks a formula that the reference loops, the CPU back end and the GPU kernels all share.
#ifdef __CUDACC__
#define PERCEPTILE_PORTABLE __host__ __device__ inline
#else
#define PERCEPTILE_PORTABLE inline
#endif

namespace perceptile {

template <typename Integer>
PERCEPTILE_PORTABLE constexpr Integer ceil_div(Integer value, Integer divisor) {
  return (value + divisor - 1) / divisor;
}

template <typename Integer>
PERCEPTILE_PORTABLE constexpr Integer round_up(Integer value, Integer multiple) {
  return ceil_div(value, multiple) * multiple;
}

}  // namespace perceptile
