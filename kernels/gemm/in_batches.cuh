// For kernels that walk an array once. Only enough loads in flight keep L2's latency from bounding them.
#pragma once

namespace perceptile::gemm::fp32 {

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

}  // namespace perceptile::gemm::fp32
