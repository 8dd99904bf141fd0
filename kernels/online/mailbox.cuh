// How the resident kernel's blocks pass vectors to each other, with no barrier and no fence.
//
// A float travels with a one-bit stamp in place of its last bit, so each word says for itself whether it has
// arrived, and an exchange costs one trip to L2 and back. Steps use two sets of mailboxes in turn, and the
// stamp flips each time a set is reused. That is enough: every block hears from every other in each step, so
// none can be two ahead.
#pragma once

#include "tile/relaxed.cuh"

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

  /// Waits for the `wanted(i)` among `Most` vectors, which lie `stride` apart, with all their loads in flight
  /// together. The others read as zero.
  template <int Most, int Width, typename Wanted>
  __device__ void receive(int at, int stride, Wanted wanted, float (&values)[Most][Width]) const {
    tile::Words<Width> words[Most];
#pragma unroll
    for (int i = 0; i < Most * Width; ++i) words[i / Width].values[i % Width] = stamp_;
    for (int round = 0;; ++round) {
#pragma unroll
      for (int i = 0; i < Most; ++i) {
        if (wanted(i)) words[i] = tile::load_relaxed<Width>(words_ + at + i * stride);
      }
      std::uint32_t late = 0;
#pragma unroll
      for (int i = 0; i < Most * Width; ++i) late |= words[i / Width].values[i % Width] ^ stamp_;
      if ((late & 1U) == 0) break;
      if (round == most_rounds) __trap();
    }
#pragma unroll
    for (int i = 0; i < Most * Width; ++i)
      values[i / Width][i % Width] = __uint_as_float(words[i / Width].values[i % Width] & ~1U);
  }

 private:
  /// Some seconds. A word that takes longer is not coming, and a failed launch is better than a hang.
  static constexpr int most_rounds = 1 << 24;

  [[nodiscard]] __device__ std::uint32_t stamped(float value) const {
    return (__float_as_uint(value) & ~1U) | stamp_;
  }

  std::uint32_t* words_;
  std::uint32_t stamp_;
};

}  // namespace perceptile::online
