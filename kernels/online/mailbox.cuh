// How the resident kernel's blocks pass vectors to each other, with no barrier and no fence.
//
// A float travels with a one-bit stamp in place of its last bit, so each word says for itself whether it has
// arrived, and an exchange costs one trip to L2 and back. Steps use two sets of mailboxes in turn, and the
// stamp flips each time a set is reused. That is enough: every block hears from every other in each step, so
// none can be two ahead.
#pragma once

#include <array>

#include "tile/relaxed.cuh"
#include "tile/warp.cuh"

namespace perceptile::online {

class Mailboxes {
 public:
  /// The words must be zero before step 0.
  __device__ Mailboxes(std::uint32_t* words, int words_per_step, int step)
      : words_(words + (step & 1) * words_per_step), stamp_((step & 2) == 0 ? 1 : 0) {}

  __device__ void send(int at, float value) const { tile::store_relaxed(words_ + at, stamped(value)); }
  __device__ void send(int at, float2 values) const {
    tile::store_relaxed(words_ + at, stamped(values.x), stamped(values.y));
  }

  /// Waits for the `wanted(i)` among three quads, which lie `stride` apart. The others read as zero. The
  /// whole warp calls this and leaves it together: lanes that polled at their own pace would take turns, and
  /// wait for each other.
  template <typename Wanted>
  __device__ std::array<float4, 3> receive(int at, int stride, Wanted wanted) const {
    const uint4 nothing{stamp_, stamp_, stamp_, stamp_};
    uint4 words[3] = {nothing, nothing, nothing};
    for (int round = 0;; ++round) {
#pragma unroll
      for (int i = 0; i < 3; ++i) {
        if (wanted(i)) words[i] = tile::load_relaxed(words_ + at + i * stride);
      }
      std::uint32_t late = 0;
      for (const uint4& quad : words)
        late |= (quad.x ^ stamp_) | (quad.y ^ stamp_) | (quad.z ^ stamp_) | (quad.w ^ stamp_);
      if (__all_sync(tile::whole_warp, (late & 1U) == 0 ? 1 : 0) != 0) break;
      if (round == max_rounds) __trap();
    }
    const auto floats = [](uint4 quad) {
      const auto value = [](std::uint32_t word) { return __uint_as_float(word & ~1U); };
      return float4{value(quad.x), value(quad.y), value(quad.z), value(quad.w)};
    };
    return {floats(words[0]), floats(words[1]), floats(words[2])};
  }

 private:
  /// Some seconds. A word that takes longer is not coming, and a failed launch is better than a hang.
  static constexpr int max_rounds = 1 << 24;

  [[nodiscard]] __device__ std::uint32_t stamped(float value) const {
    return (__float_as_uint(value) & ~1U) | stamp_;
  }

  std::uint32_t* words_;
  std::uint32_t stamp_;
};

}  // namespace perceptile::online
