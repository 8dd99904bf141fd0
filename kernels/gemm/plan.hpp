// Chooses how the 16-bit kernels cut a product. It needs no GPU.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "gemm/card.hpp"
#include "tile/block_shape.hpp"
#include "tile/scheduler.hpp"

namespace perceptile::gemm {

/// nt: a [rows, depth], b [cols, depth]. nn: b [depth, cols]. tn: that, and a [depth, rows].
enum class Layout : std::uint8_t { nt, nn, tn };

/// The way from the sums to an epilogue: tile/drain.cuh or tile/fragment_drain.cuh.
enum class Exit : std::uint8_t { quads, fragments };

/// A wgmma tile's width is a multiple of this. In nn and tn, one that starts in the middle of a line of b
/// takes longer to copy, which the short products of a sweep cannot make up for.
constexpr int granule_of(Layout layout, Exit exit) {
  return layout != Layout::nt && exit == Exit::fragments ? 64 : 32;
}

/// One launch, as far as its cost goes.
struct Work {
  std::span<const tile::Shape> shapes{};
  Layout layout = Layout::nt;
  int widest = 256;          ///< the most columns whose sums leave the epilogue enough registers
  int bytes_per_sum = 2;     ///< that the epilogue moves
  bool corrected = false;    ///< a lower-triangular term is added to the first product
  bool only_stores = false;  ///< the epilogue has one result, and reads no matrix
  Exit exit = Exit::quads;
  int fetched_bytes = 0;  ///< that a fragment epilogue keeps in shared memory for each chunk
  bool overlaps = false;  ///< the epilogue gets warps of its own where the plan allows
};

struct Plan {
  int rows = 128;  ///< of a block's tile
  int cols = 128;
  int pair = 1;   ///< wgmma: 2 if two blocks, one below the other, share each copy of b
  int split = 1;  ///< the blocks (wgmma) or warps (mma.sync) that share the depth of the same sums

  static constexpr Plan of(tile::BlockShape block) { return {block.rows, block.cols, 1, block.split}; }

  [[nodiscard]] PERCEPTILE_PORTABLE int cluster() const { return pair * split; }
  [[nodiscard]] tile::Tiling tiling() const { return {rows * pair, cols}; }

  /// Whether TMA can store its tiles.
  [[nodiscard]] bool can_sink() const { return split == 1; }

  /// Whether there are the registers and the shared memory for warps that only run the epilogue.
  [[nodiscard]] bool can_overlap() const { return rows == 128 && cols == 128 && split == 1; }

  bool operator==(const Plan&) const = default;
};

/// The tiles of the mma.sync kernel.
constexpr std::array<tile::BlockShape, 5> mma_tiles{
    {{128, 128}, {128, 64}, {64, 64, 2}, {32, 64, 2}, {16, 32, 4}}};

/// Whether a warp's sums are at most half of a strip of `widest` columns.
constexpr bool leaves_registers(tile::BlockShape block, int widest) {
  return block.warp_rows() * block.warp_cols() <= 16 * widest;
}

/// How the wgmma kernel divides its shared memory: staging for the epilogue, then the pipeline's stages.
struct SharedPlan {
  int staging_per_warp;
  int stage_bytes;
  int stages;
  int bytes;

  static SharedPlan of(const Card& card, const Work& work, const Plan& plan);
};

/// Every plan that the card's path can run.
std::vector<Plan> candidates(const Card& card, const Work& work);

/// The time that a plan should take, in microseconds.
double estimate(const Card& card, const Work& work, const Plan& plan);

Plan choose(const Card& card, const Work& work);

}  // namespace perceptile::gemm
