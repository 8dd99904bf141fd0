#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "engine/cpu/matrix.hpp"
#include "reference/deform.hpp"

namespace perceptile::cpu {

/// An image's smoothed noise. The two axes stay interleaved, as Philox yields them, and margins of zeros
/// stand for the outside, so each direction of the blur is one plain loop.
class ElasticField {
 public:
  ElasticField(Index height, Index width)
      : span_(2 * width),
        noise_((height + 2 * radius) * span_ + line),
        half_blurred_(height, round_up(span_, line) + 4 * radius),
        blurred_(height, span_) {}

  void draw(reference::DrawKey key, float sigma) {
    Taps taps{};
    float total = 0;
    for (int offset = 0; offset <= radius; ++offset) {
      taps[offset] = reference::gaussian(sigma, offset);
      total += offset == 0 ? taps[offset] : 2 * taps[offset];
    }
    for (float& tap : taps) tap /= total;

    float* noise = &noise_[radius * span_];
    const Index count = blurred_.rows * span_;
    const auto pairs = static_cast<int>(ceil_div<Index>(count, 4));
    for (int pair = 0; pair < pairs; ++pair) {
      const reference::RandomWords words = reference::draw_noise(key, pair);
      float* out = noise + Index{4} * pair;
      out[0] = reference::signed_uniform(words.x);
      out[1] = reference::signed_uniform(words.y);
      out[2] = reference::signed_uniform(words.z);
      out[3] = reference::signed_uniform(words.w);
    }
    std::fill_n(noise + count, 2,
                0.0F);  // with an odd number of pixels, the last pair reaches into the margin

    for (Index y = 0; y < blurred_.rows; ++y) {
      float* row = half_blurred_.row(y) + 2 * radius;
      blur(taps, noise + y * span_, span_, row);
      std::fill(row + span_, row + blurred_.pitch, 0.0F);
    }
    for (Index y = 0; y < blurred_.rows; ++y)
      blur(taps, half_blurred_.row(y) + 2 * radius, 2, blurred_.row(y));
  }

  /// [height, width, 2], x before y.
  [[nodiscard]] View values() const { return blurred_; }

 private:
  static constexpr Index radius = reference::blur_radius;
  using Taps = std::array<float, radius + 1>;  ///< from the centre outward

  /// Writes a row, and on to the end of its last cache line so that no scalar loop is left over.
  void blur(Taps taps, const float* from, Index stride, float* to) const {
    const Index count = blurred_.pitch;
#pragma omp simd
    for (Index i = 0; i < count; ++i) {
      float sum = taps[0] * from[i];
      for (Index k = 1; k <= radius; ++k) sum += taps[k] * (from[i - k * stride] + from[i + k * stride]);
      to[i] = sum;
    }
  }

  Index span_;  ///< floats in a row
  std::vector<float> noise_;
  Matrix half_blurred_;
  Matrix blurred_;
};

}  // namespace perceptile::cpu
