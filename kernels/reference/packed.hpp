// A layer's optimiser state in 16-bit words. A weight is its bf16 operand plus a remainder, which together
// keep every bit of its fp32 value. A moment is a bf16 number.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "reference/random.hpp"

namespace perceptile::reference {

/// Turns the bits of an fp32 weight into a word whose upper half is the nearest bf16 number, with ties away
/// from zero, and whose lower half is the signed remainder. The limit keeps a NaN from carrying into the
/// sign.
PERCEPTILE_PORTABLE std::uint32_t split_weight(std::uint32_t bits) {
  return (static_cast<std::uint32_t>(std::min(static_cast<std::int32_t>(bits), 0x7fc00000)) + 0x8000U) ^
         0x8000U;
}

PERCEPTILE_PORTABLE std::uint32_t join_weight(std::uint32_t word) { return (word ^ 0x8000U) - 0x8000U; }

/// The noise that rounds the moments in one step. A weight's is uniform below 2^16 and independent from step
/// to step, so its rounding has no bias. Within a step the noise is spread evenly over the weights.
class RoundingNoise {
 public:
  PERCEPTILE_PORTABLE explicit RoundingNoise(std::int64_t step) : shift_(philox({}, step).x) {}

  /// Four neighbours share it. The factors are 2^32 over the plastic number and its square.
  [[nodiscard]] PERCEPTILE_PORTABLE std::uint32_t at(std::uint32_t row, std::uint32_t col) const {
    return (shift_ + row * 0xc13fa9a9U + col / 4 * 0x91e10da5U) >> 16U;
  }

 private:
  std::uint32_t shift_;
};

/// The remainders, as array 0, and then each moment. They are stored in blocks of 16 rows by 64 columns, each
/// with all its arrays, so that a warp of the update reads and writes one run of memory.
struct PackedState {
  static constexpr int block_rows = 16;
  static constexpr int block_cols = 64;
  static constexpr int array_words = block_rows * block_cols;

  std::uint16_t* data = nullptr;
  int cols = 0;
  int moments = 0;

  /// Where array 0 has this weight. Each later array has it `array_words` further on.
  [[nodiscard]] PERCEPTILE_PORTABLE std::size_t offset(unsigned row, unsigned col) const {
    const unsigned block = row / block_rows * ceil_div<unsigned>(cols, block_cols) + col / block_cols;
    return std::size_t{block} * (1 + moments) * array_words + row % block_rows * block_cols +
           col % block_cols;
  }

  [[nodiscard]] std::size_t words(int rows) const { return offset(round_up(rows, block_rows), 0); }
};

}  // namespace perceptile::reference
