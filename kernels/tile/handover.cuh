// Passes a warp's sums through shared memory to a finisher: a warp that only runs the epilogue, while the
// first goes on to its next product. It serves the epilogues of drain.cuh that take lines of any number of
// passes.
#pragma once

#include "tile/barrier.cuh"
#include "tile/drain.cuh"
#include "tile/launch.cuh"

namespace perceptile::tile {

/// For up to eight pairs of warps in a block. They use the named barriers 1 to 10.
class Handover {
 public:
  static constexpr int cols = 128;
  static constexpr int bytes = cols / 64 * chunk_bytes;

  struct Tile {
    int product;
    Destination to;  ///< whose chunks lie side by side; there are none after the last tile
  };

  /// Both warps give the number of the one that multiplies, and the same `bytes` of staging.
  __device__ Handover(int warp, std::uint32_t staging) : warp_(warp), staging_(staging) {}

  __device__ void give(const Strip<cols>& sums) const {
    empty().sync();
#pragma unroll
    for (int chunk = 0; chunk < cols / 64; ++chunk)
      Staging::write(sums, chunk, staging_ + chunk * chunk_bytes);
    full().arrive();
  }

  /// The finisher's whole work: each `next_tile()`, through its product's epilogue. It takes a tile in pieces
  /// of a chunk, or of half a chunk if two chunks' fetches would not fit in its registers. The fetches run
  /// one piece ahead, from one tile into the next.
  template <typename Epilogue, typename NextTile>
  __device__ void drain(const Epilogue* epilogues, NextTile next_tile) const {
    constexpr int per_chunk = sizeof(fetch(*epilogues, Lines{})) <= 128 ? 1 : 2;
    Tile tile = next_tile();
    if (tile.to.chunks == 0) return;
    empty().arrive();
    await_earlier_kernels();
    auto fetched = fetch(epilogues[tile.product], lines<per_chunk>(tile.to, 0));
    do {
      const Tile next = next_tile();
      const BoundFinish<Epilogue> finish_piece(epilogues[tile.product]);
#pragma unroll 1
      for (int piece = 0; piece < per_chunk * tile.to.chunks; ++piece) {
        const bool is_last = piece + 1 == per_chunk * tile.to.chunks;
        const auto current = fetched;
        fetched = fetch(epilogues[is_last ? next.product : tile.product],
                        lines<per_chunk>(is_last ? next.to : tile.to, is_last ? 0 : piece + 1));
        if (piece == 0) full().sync();
        const auto sums = collect<per_chunk>(piece);
        if (is_last && next.to.chunks > 0) empty().arrive();
        finish_piece(lines<per_chunk>(tile.to, piece), sums, current);
      }
      tile = next;
    } while (tile.to.chunks > 0);
  }

 private:
  [[nodiscard]] __device__ NamedBarrier full() const { return {1 + warp_, 2 * 32}; }
  /// There are too few barriers for each pair to have two, so a warpgroup shares this one.
  [[nodiscard]] __device__ NamedBarrier empty() const { return {9 + warp_ / 4, 8 * 32}; }

  template <int PerChunk>
  [[nodiscard]] __device__ static LinesOf<passes / PerChunk> lines(Destination to, int piece) {
    const int row = to.row + piece % PerChunk * (16 / PerChunk) + lane() / 16;
    const int col = to.col + piece / PerChunk * 64 + lane() % 16 * 4;
    return {row, col, col < to.col_end ? min((to.row_end - row + 1) / 2, passes / PerChunk) : 0};
  }

  template <int PerChunk>
  [[nodiscard]] __device__ PerPass<Quad<float>, passes / PerChunk> collect(int piece) const {
    const std::uint32_t first = staging_ + piece * (chunk_bytes / PerChunk);
    PerPass<Quad<float>, passes / PerChunk> sums;
#pragma unroll
    for (int pass = 0; pass < passes / PerChunk; ++pass) {
      const int row = 2 * pass + lane() / 16;
      sums[pass] = load_quad(
          shared_pointer<float>(first + row * Staging::row_bytes + Staging::offset(row, lane() % 16 * 4)));
    }
    return sums;
  }

  int warp_;
  std::uint32_t staging_;
};

}  // namespace perceptile::tile
