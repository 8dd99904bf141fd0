// Hands a warp's sums to an epilogue in the tensor cores' own layout, 16 by 64 at a time. Only 16-bit results
// pass through shared memory, so this takes far fewer instructions than drain.cuh, but it cannot add up a
// split depth.
//
// An epilogue is three functions. constants(e) and prefetch(e, chunk) run before the product: the first
// returns what all chunks need, and the second starts copies into the chunk's own shared memory. finish(e,
// chunk, sums, constants) does the rest.
#pragma once

#include "tile/drain.cuh"
#include "tile/mma.cuh"

namespace perceptile::tile {

/// A warp's 16 by 64 results at (`row`, `col`). Its matrices' rows and `col_end` are aligned to 16 bytes.
struct Chunk {
  static constexpr int bytes = 16 * row_bytes;
  static constexpr int words = 16;  ///< of a lane: word i holds sums 2i and 2i + 1

  int row, col;
  int row_end, col_end;
  std::uint32_t fetched;   ///< this chunk's
  std::uint32_t outgoing;  ///< `bytes` that all of the warp's chunks share

  template <Half T>
  __device__ void prefetch(const Global<const T>& matrix) const {
    each_piece(matrix,
               [&](int pass, const T* address) { copy_piece(fetched + piece_offset(pass), address); });
  }
  [[nodiscard]] __device__ std::uint32_t fetched_word(int i) const { return word(fetched, i); }

  /// One float for each column, which takes 256 bytes.
  __device__ void prefetch_columns(const float* values) const {
    if (lane() < 16 && col + 4 * lane() < col_end)
      copy_piece(fetched + 16 * lane(), values + col + 4 * lane());
  }
  /// Those of word `i`.
  [[nodiscard]] __device__ float2 fetched_columns(int i) const {
    return *shared_pointer<float2>(fetched + 4 * Strip<64>::col(2 * i));
  }

  template <Half T>
  __device__ void store(const Global<T>& matrix, const Strip<64>& values) const {
    store(matrix, values, [](uint4 /*piece*/) {});
  }

  /// Rounds `values` and stores them in whole lines. `inspect` sees each piece of 16 bytes that is stored.
  template <Half T, typename Inspect>
  __device__ void store(const Global<T>& matrix, const Strip<64>& values, Inspect inspect) const {
    __syncwarp();
#pragma unroll
    for (int i = 0; i < words; ++i)
      word(outgoing, i) = pack<T>(values.values[2 * i], values.values[2 * i + 1]);
    __syncwarp();
    uint4 pieces[4];
#pragma unroll
    for (int pass = 0; pass < 4; ++pass) pieces[pass] = *shared_pointer<uint4>(outgoing + piece_offset(pass));
    each_piece(matrix, [&](int pass, T* address) {
      *reinterpret_cast<uint4*>(address) = pieces[pass];
      inspect(pieces[pass]);
    });
  }

 private:
  [[nodiscard]] __device__ static std::uint32_t& word(std::uint32_t address, int i) {
    return *shared_pointer<std::uint32_t>(address + swizzled(Strip<64>::row(2 * i), i / 2) + lane() % 4 * 4);
  }

  /// A lane moves four pieces of 16 bytes, four rows apart.
  [[nodiscard]] __device__ static std::uint32_t piece_offset(int pass) {
    return swizzled(4 * pass + lane() / 8, lane() % 8);
  }

  /// Calls `use(pass, address)` for those that lie inside.
  template <typename T, typename Use>
  __device__ void each_piece(const Global<T>& matrix, Use use) const {
    const int lane_row = row + lane() / 8;
    const int lane_col = col + lane() % 8 * 8;
    T* address = matrix.at(lane_row, lane_col);
#pragma unroll
    for (int pass = 0; pass < 4; ++pass, address += 4 * matrix.pitch) {
      if (lane_col < col_end && lane_row + 4 * pass < row_end) use(pass, address);
    }
  }
};

template <typename Epilogue>
class FragmentDrain {
 public:
  /// `staging` is this warp's: `Chunk::bytes`, and the epilogue's `fetched_bytes` for each chunk.
  __device__ FragmentDrain(const Epilogue& epilogue, Destination to, std::uint32_t staging)
      : epilogue_(epilogue), to_(to), staging_(staging), constants_(constants(epilogue)) {
    if constexpr (Epilogue::fetched_bytes > 0) {
      __syncwarp();  // the last tile's have been read
#pragma unroll 1
      for (int index = 0; index < to_.chunks; ++index) prefetch(epilogue_, chunk(index));
      commit_copies();
    }
  }

  template <int Cols>
  __device__ void run(const Strip<Cols>& sums) const {
    if constexpr (Epilogue::fetched_bytes > 0) {
      await_copies<0>();
      __syncwarp();
    }
#pragma unroll 1
    for (int index = 0; index < to_.chunks; ++index) {
      Strip<64> selected;
#pragma unroll
      for (int candidate = 0; candidate < Cols / 64;
           ++candidate) {  // registers cannot be indexed at run time
        if (candidate != index) continue;
#pragma unroll
        for (int i = 0; i < selected.size; ++i)
          selected.values[i] = sums.values[selected.size * candidate + i];
      }
      finish(epilogue_, chunk(index), selected, constants_);
    }
  }

 private:
  [[nodiscard]] __device__ Chunk chunk(int index) const {
    return {to_.row + index * to_.row_step,
            to_.col + index * to_.col_step,
            to_.row_end,
            to_.col_end,
            staging_ + Chunk::bytes + index * Epilogue::fetched_bytes,
            staging_};
  }

  const Epilogue& epilogue_;
  Destination to_;
  std::uint32_t staging_;
  decltype(constants(std::declval<Epilogue>())) constants_;
};

}  // namespace perceptile::tile
