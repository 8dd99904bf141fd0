// An image's smoothed noise, made by one block in one plane of float2 (x, y).
#pragma once

#include "reference/deform.hpp"
#include "tile/warp.cuh"

namespace perceptile::deform {

class Gaussian {
 public:
  __device__ explicit Gaussian(float sigma) {
    const float tap =
        tile::lane() < reference::blur_taps ? reference::gaussian(sigma, tile::lane() - radius) : 0;
    const float normalised = tap / tile::reduce_lanes(tap);
#pragma unroll
    for (int i = 0; i <= radius; ++i) taps_[i] = __shfl_sync(tile::whole_warp, normalised, radius + i);
  }

  /// Blurs a line in place. A window of registers slides along it, so each value is loaded once, and before
  /// its place is written.
  __device__ void blur(float2* line, int length, int stride) const {
    // The values from `start - radius` on: the run that is being written, and one on each side of it.
    float2 window[3 * radius] = {};
    const float2* from = line;
    const auto load_run = [&](int first, int slot) {
#pragma unroll
      for (int i = 0; i < radius; ++i, from += stride)
        window[slot + i] = first + i < length ? *from : float2{};
    };
    load_run(0, radius);
#pragma unroll 1
    for (int start = 0; start < length; start += radius) {
      load_run(start + radius, 2 * radius);
      float2 sums[radius] = {};
#pragma unroll
      for (int offset = -radius; offset <= radius; ++offset) {
        const float tap = taps_[offset < 0 ? -offset : offset];
#pragma unroll
        for (int i = 0; i < radius; ++i) {
          sums[i].x += tap * window[radius + i + offset].x;
          sums[i].y += tap * window[radius + i + offset].y;
        }
      }
#pragma unroll
      for (int i = 0; i < radius; ++i, line += stride) {
        if (start + i < length) *line = sums[i];
      }
#pragma unroll
      for (int i = 0; i < 2 * radius; ++i) window[i] = window[radius + i];
    }
  }

 private:
  static constexpr int radius = reference::blur_radius;

  float taps_[radius + 1];  ///< from the centre outward
};

/// Its rows may be padded, so that threads which each walk along one use different banks of shared memory.
struct Field {
  float2* values;
  int height;
  int width;
  int padding;  ///< 0 unless the width is even

  [[nodiscard]] __device__ float2& at(int pixel, int y) const { return values[pixel + y * padding]; }
};

/// Fills the field, and waits until every thread may read it. A thread blurs whole rows, and then whole
/// columns.
template <int Threads>
__device__ void draw_field(reference::DrawKey key, float sigma, Field field) {
  const auto [values, height, width, padding] = field;
  const int pixels = height * width;
  const int pitch = width + padding;
  const auto thread = static_cast<int>(threadIdx.x);
  for (int pair = thread; 2 * pair < pixels; pair += Threads) {
    const reference::RandomWords words = reference::draw_noise(key, pair);
    float2* const both = padding == 0 ? values + 2 * pair : &field.at(2 * pair, 2 * pair / width);
    both[0] = {reference::signed_uniform(words.x), reference::signed_uniform(words.y)};
    if (2 * pair + 1 < pixels)
      both[1] = {reference::signed_uniform(words.z), reference::signed_uniform(words.w)};
  }
  __syncthreads();
  const Gaussian gaussian(sigma);
  for (int y = thread; y < height; y += Threads) gaussian.blur(values + y * pitch, width, 1);
  __syncthreads();
  for (int x = thread; x < width; x += Threads) gaussian.blur(values + x, height, pitch);
  __syncthreads();
}

}  // namespace perceptile::deform
