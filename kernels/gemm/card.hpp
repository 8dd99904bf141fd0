#pragma once

#include <array>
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

  /// The current device, with the best path that both it and this build have. PERCEPTILE_GEMM=mma in the
  /// environment puts a Hopper card on the path of the older ones.
  static Card current();
};

}  // namespace perceptile::gemm
