// The nets that `resident` keeps within one cluster of a Hopper card. It needs no GPU.
#pragma once

#include <span>

#include "gemm/card.hpp"
#include "reference/portable.hpp"

namespace perceptile::online::cluster {

// What the registers hold.
constexpr int max_inputs = 7 * 128;
constexpr int block_units = 28;  ///< of the first layer
constexpr int max_blocks = 16;
constexpr int max_second_units = 128;
constexpr int max_classes = 16;

/// A multiple of 4, or none if the net does not suit.
inline int blocks_for(std::span<const int> widths, const gemm::Card& card) {
  const bool suits = card.path == gemm::Path::wgmma && card.multiprocessors >= max_blocks &&
                     (widths.size() == 3 || widths.size() == 4) && widths[0] <= max_inputs &&
                     widths[1] <= max_blocks * block_units && widths[2] <= max_second_units &&
                     widths.back() <= max_classes;
  return suits ? round_up(ceil_div(widths[1], block_units), 4) : 0;
}

}  // namespace perceptile::online::cluster
