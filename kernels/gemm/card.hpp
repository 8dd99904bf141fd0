#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

namespace perceptile::gemm {

/// The tensor-core instructions that the 16-bit kernels use.
enum class Path : std::uint8_t { none, mma, wgmma };

/// What the planners need to know of a GPU.
struct Card {
  int multiprocessors = 0;
  int shared_bytes = 0;  ///< the most that one block can have
  std::int64_t l2_bytes = 0;
  Path path = Path::none;
  std::array<int, 4> clusters{};  ///< how many clusters of 1, 2, 4 and 8 such blocks run at once
  int fmas_per_cycle = 2048;      ///< of a multiprocessor's tensor cores, on 16-bit operands with fp32 sums

  /// The current device, with the best path that both it and this build have. PERCEPTILE_GEMM=mma in the
  /// environment puts a Hopper card on the path of the older ones.
  static Card current();

  [[nodiscard]] int clusters_of(int blocks) const {
    return clusters[std::countr_zero(static_cast<unsigned>(blocks))];
  }

  /// What is left while another kernel holds `taken` multiprocessors, each of which may break up a cluster.
  /// One that holds more than a quarter of them is counted on to hand them over.
  [[nodiscard]] Card without(int taken) const {
    Card rest = *this;
    if (4 * taken > multiprocessors) return rest;
    rest.multiprocessors -= taken;
    for (int& count : rest.clusters) count = std::max(count - taken, 0);
    return rest;
  }
};

}  // namespace perceptile::gemm
