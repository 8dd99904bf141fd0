// Takes a warp's sums from the tensor cores' layout to an epilogue. They pass through shared memory, 16 by 64
// at a time, so that each lane gets quads and the warp touches global memory in whole rows. The same passage
// adds up the partial sums of a cluster that has split the depth: each block is sent its share of every
// strip's rows.
//
// An epilogue is two functions: fetch(e, lines) returns what it needs from global memory, and
// finish(e, lines, sums, fetched) does the rest. Fetches run one chunk ahead, the first before the product.
// If it also has a constants(e), that runs once before them, and `finish` gets its result as a fifth
// argument.
#pragma once

#include <array>

#include "tile/cluster.cuh"
#include "tile/quad.cuh"
#include "tile/registers.cuh"
#include "tile/shared.cuh"

namespace perceptile::tile {

constexpr int chunk_bytes = 16 * 64 * sizeof(float);

constexpr int passes = 8;

/// Something for each of a lane's quads in a chunk.
template <typename T, std::size_t Passes = passes>
using PerPass = std::array<T, Passes>;

/// A lane's share of a chunk: a quad at `col` in each of `count` rows, two apart. There are at most `Passes`.
template <std::size_t Passes>
struct LinesOf {
  int row;
  int col;
  int count;

  /// Calls `body(pass, row)` for each.
  template <typename Body>
  __device__ void each(Body body) const {
#pragma unroll
    for (int pass = 0; pass < int{Passes}; ++pass) {
      if (pass < count) body(pass, row + 2 * pass);
    }
  }

  /// The same, with a second copy of the code that has no branches, in which the passes' arithmetic overlaps.
  template <typename Body>
  __device__ void each_overlapped(Body body) const {
    if (count == int{Passes}) return LinesOf{row, col, Passes}.each(body);
    each(body);
  }
};

using Lines = LinesOf<passes>;

/// Where a warp's chunks go.
struct Destination {
  int row, col;            ///< of the first chunk
  int row_end, col_end;    ///< nothing at or past these is passed on
  int row_step, col_step;  ///< from one chunk to the next
  int chunks;
};

/// The blocks of a cluster that each sum a part of the depth: 1, 2, 4 or 8.
struct Split {
  int count = 1;
  int rank = 0;
  Barrier arrivals{};  ///< this warp's, and not used before
};

/// An epilogue with its constants, if it has any.
template <typename Epilogue>
struct BoundFinish {
  const Epilogue& epilogue;

  __device__ explicit BoundFinish(const Epilogue& e) : epilogue(e) {}

  template <typename... Arguments>
  __device__ void operator()(const Arguments&... arguments) const {
    finish(epilogue, arguments...);
  }
};

template <typename Epilogue>
  requires requires(const Epilogue& e) { constants(e); }
struct BoundFinish<Epilogue> {
  const Epilogue& epilogue;
  decltype(constants(epilogue)) values;

  __device__ explicit BoundFinish(const Epilogue& e) : epilogue(e), values(constants(e)) {}

  template <typename... Arguments>
  __device__ void operator()(const Arguments&... arguments) const {
    finish(epilogue, arguments..., values);
  }
};

/// A chunk of sums in shared memory.
struct Staging {
  static constexpr int row_bytes = chunk_bytes / 16;

  /// Within a row. The swizzle puts the four rows that half a warp writes at once on different banks.
  __device__ static std::uint32_t offset(int row, int col) { return (col ^ (row & 3) * 8) * sizeof(float); }

  template <int Cols>
  __device__ static void write(const Strip<Cols>& sums, int chunk, std::uint32_t address) {
#pragma unroll
    for (int candidate = 0; candidate < Cols / 64; ++candidate) {  // registers cannot be indexed at run time
      if (candidate != chunk) continue;
#pragma unroll
      for (int i = 0; i < 32; i += 2) {
        const float* pair = sums.values + 32 * candidate + i;
        *shared_pointer<float2>(address + sums.row(i) * row_bytes + offset(sums.row(i), sums.col(i))) =
            make_float2(pair[0], pair[1]);
      }
    }
  }
};

template <typename Epilogue, bool CanSplit = false>
class Drain {
 public:
  /// `staging` is this warp's: `chunk_bytes`, or twice that for each chunk if the depth is split.
  __device__ Drain(const Epilogue& epilogue, Destination to, std::uint32_t staging, Split split = {})
      : epilogue_(epilogue),
        finish_(epilogue),
        to_(to),
        staging_(staging),
        split_(split),
        rank_passes_(passes >> log2_of(split.count)) {
    to_.row += split.rank * 2 * rank_passes_ + lane() / 16;
    to_.col += lane() % 16 * 4;
    fetched_ = fetch(epilogue_, lines(0));
  }

  template <int Cols>
  __device__ void run(const Strip<Cols>& sums) {
    const bool split = CanSplit && split_.count > 1;
    if constexpr (CanSplit) {
      if (split) exchange(sums);
    }
#pragma unroll 1
    for (int chunk = 0; chunk < to_.chunks; ++chunk) {
      if (!split) {
        __syncwarp();
        Staging::write(sums, chunk, staging_);
        __syncwarp();
      }
      const PerPass<Quad<float>> quads = collect(staging_ + (split ? chunk * chunk_bytes : 0));
      const Fetched current = fetched_;
      if constexpr (fetches_early) fetched_ = fetch(epilogue_, lines(chunk + 1));
      finish_(lines(chunk), quads, current);
      if constexpr (!fetches_early) fetched_ = fetch(epilogue_, lines(chunk + 1));
    }
  }

 private:
  static constexpr int row_bytes = Staging::row_bytes;
  using Fetched = decltype(fetch(std::declval<Epilogue>(), Lines{}));
  static constexpr bool fetches_early = sizeof(Fetched) <= 160;  ///< if the registers hold two chunks' worth

  [[nodiscard]] __device__ Lines lines(int chunk) const {
    const int row = to_.row + chunk * to_.row_step;
    const int col = to_.col + chunk * to_.col_step;
    return {row, col,
            chunk < to_.chunks && col < to_.col_end ? min((to_.row_end - row + 1) / 2, rank_passes_) : 0};
  }

  /// Afterwards a chunk's staging holds this block's rows from the first block, then from the second, and so
  /// on. Its own stay in the outgoing half, at the same offset.
  template <int Cols>
  __device__ void exchange(const Strip<Cols>& sums) const {
    const int share = 2 * rank_passes_ * row_bytes;
    const std::uint32_t outgoing = staging_ + to_.chunks * chunk_bytes;
    Staging::write(sums, 0, outgoing);
    if (to_.chunks > 1) Staging::write(sums, 1, outgoing + chunk_bytes);  // a split tile has no more
    fence_for_copies();
    __syncwarp();
    if (elected()) {
      split_.arrivals.arrive_expecting(to_.chunks * (chunk_bytes - share));
#pragma unroll 1
      for (int piece = 0; piece < to_.chunks * split_.count; ++piece) {
        const int owner = piece & (split_.count - 1);
        if (owner == split_.rank) continue;  // a block cannot send to itself
        send(owner, staging_ + (piece - owner + split_.rank) * share, split_.arrivals,
             outgoing + piece * share, share);
      }
    }
    __syncwarp();
    split_.arrivals.await(0);
  }

  [[nodiscard]] __device__ PerPass<Quad<float>> collect(std::uint32_t chunk) const {
    PerPass<Quad<float>> quads;
#pragma unroll
    for (int pass = 0; pass < passes; ++pass) {
      const int origin = 2 * (rank_passes_ == 1 ? split_.rank : pass) +
                         lane() / 16;  // modulo 4, its row where it was staged
      const bool is_local = CanSplit && split_.count > 1 && pass * split_.count / passes == split_.rank;
      quads[pass] = load_quad(shared_pointer<float>(chunk + (is_local ? to_.chunks * chunk_bytes : 0) +
                                                    (2 * pass + lane() / 16) * row_bytes +
                                                    Staging::offset(origin, lane() % 16 * 4)));
    }
    if constexpr (CanSplit) fold<passes / 2>(quads);
    return quads;
  }

  template <int Kept>
  __device__ void fold(PerPass<Quad<float>>& quads) const {
    if (Kept < rank_passes_) return;
#pragma unroll
    for (int i = 0; i < 4 * Kept; ++i) quads[i / 4][i % 4] += quads[i / 4 + Kept][i % 4];
    if constexpr (Kept > 1) fold<Kept / 2>(quads);
  }

  const Epilogue& epilogue_;
  BoundFinish<Epilogue> finish_;
  Destination to_;
  std::uint32_t staging_;
  Split split_;
  int rank_passes_;

  Fetched fetched_;
};

}  // namespace perceptile::tile
