// The sequential part of the output-layer solve. Each warp sums the two Gram matrices' products with the
// changes of the chunks before its own, and passes its own change on. A block's rows are a *part*. Changes
// travel through shared memory within a block and within a cluster, and through L2 from one cluster to the
// next.
#pragma once

#include "online/letter.cuh"
#include "online/solve_outputs.cuh"
#include "tile/cluster.cuh"

namespace perceptile::online {

constexpr int solve_warps = 8;
constexpr int solve_threads = 32 * solve_warps;
constexpr int part_rows = 16 * solve_warps;
constexpr int max_cluster = 8;

/// The chain's dynamic shared memory. A tile is 16 bytes for each lane.
struct ChainStorage {
  using Part = uint4[solve_warps][32];

  uint4 diagonal[solve_warps * (solve_warps - 1) / 2][2][32];  ///< the Gram matrices' tiles within the part
  Part relayed[2];            ///< from L2; a warp can be a whole part ahead of the slowest
  Part cluster[max_cluster];  ///< from each block of the cluster, this one too
  std::uint64_t arrived[max_cluster];
};

class Chain {
 public:
  ClassTile output, hidden;

  /// All threads of the cluster call this. The block has part number `part` of those that share `mailbox`.
  __device__ Chain(const SolveCall& call, Letter* mailbox, unsigned stamp, int part, int cluster,
                   int chunk_rows)
      : mailbox_(mailbox + threadIdx.x),
        stamp_(stamp),
        part_(part),
        cluster_(cluster),
        rank_(part % cluster),
        chunk_rows_(chunk_rows),
        chunk_warps_(ceil_div(chunk_rows, 16)),
        leader_(warp_ & -chunk_warps_),
        diagonal_(storage().diagonal + warp_ * (warp_ - 1) / 2) {
    const int row = part * part_rows + 16 * warp_;
    grams_[0] = reinterpret_cast<const uint4*>(call.output_gram.at(row, 0)) + tile::lane();
    grams_[1] = reinterpret_cast<const uint4*>(call.hidden_gram.at(row, 0)) + tile::lane();
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
    if (cluster == 1) return;
    if (threadIdx.x == 0) {
#pragma unroll
      for (int rank = 0; rank < max_cluster - 1; ++rank) {
        arrived(rank).initialise(1);
        arrived(rank).arrive_expecting(sizeof(ChainStorage::Part));
      }
      tile::Barrier::publish();
    }
    __syncthreads();
    tile::sync_cluster();
#endif
  }

  /// Starts to load the Gram matrices.
  __device__ void start() {
    for (int slot = 0; slot < leader_; ++slot) {
      for (int which = 0; which < 2; ++which)
        tile::copy_piece(tile::shared_address(&diagonal_[slot][which][tile::lane()]),
                         grams_[which] + solve_threads * part_ + 32 * slot);
    }
    tile::commit_copies();
    if (part_ > 0) load_tiles(0);
    for (int which = 0; which < 2; ++which)
      diagonal_tiles_[which] =
          chunk_rows_ < 16 ? __ldcg(grams_[which] + solve_threads * part_ + 32 * warp_) : uint4{};
  }

  /// Adds the change of the warp's own chunk that ends before its row `end`, to the rows from there on.
  __device__ void add_own_chunk(int end, uint4 change) {
    const auto inside = [&](std::uint32_t word, int i) {
      const int col = ClassTile::col(2 * i);
      return ClassTile::row(2 * i) >= end && col < end && col >= end - chunk_rows_ ? word : 0;
    };
    const auto masked = [&](uint4 tile) {
      return uint4{inside(tile.x, 0), inside(tile.y, 1), inside(tile.z, 2), inside(tile.w, 3)};
    };
    add(masked(diagonal_tiles_[0]), masked(diagonal_tiles_[1]), change);
  }

  /// Adds the changes of all earlier parts.
  __device__ void receive() {
#pragma unroll 1
    for (int part = 0; part < part_; ++part) {
      const ChainStorage::Part& changes = await_part(part);
#pragma unroll
      for (int slot = 0; slot < solve_warps; ++slot)
        add(tiles_[slot][0], tiles_[slot][1], changes[slot][tile::lane()]);
      if (part + 1 < part_) load_tiles(part + 1);
    }
    tile::await_copies<0>();
  }

  /// The block's chunks are those of `chunk_warps()` warps each. This warp's begins with warp `leader()`.
  [[nodiscard]] __device__ int chunk_warps() const { return chunk_warps_; }
  [[nodiscard]] __device__ int leader() const { return leader_; }

  /// The change from `old` to `deltas`, as the right operand of a product.
  [[nodiscard]] __device__ static uint4 change_of(const Left& deltas, const Left& old) {
    const auto word = [&](int i) {
      const float2 now = tile::unpack(deltas.words[i]);
      const float2 before = tile::unpack(old.words[i]);
      return tile::transposed(tile::pack<__half>(now.x - before.x, now.y - before.y));
    };
    return {word(0), word(1), word(2), word(3)};
  }

  /// The whole block calls this when the chunk that begins with warp `first` has its `change`.
  __device__ void pass_on(int first, uint4 change) {
    uint4& mailbox = storage().cluster[rank_][warp_][tile::lane()];
    if (first == leader_) mailbox = change;
    __syncthreads();
#pragma unroll 2
    for (int slot = first; slot < first + chunk_warps_ && first < leader_; ++slot) {
      add(diagonal_[slot][0][tile::lane()], diagonal_[slot][1][tile::lane()],
          storage().cluster[rank_][slot][tile::lane()]);
    }
    if (first != leader_) return;
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
#pragma unroll 1
    for (int rank = rank_ + 1; rank < cluster_; ++rank)
      tile::send(rank, tile::shared_address(&mailbox), arrived(rank_), change);
#endif
    mailbox_[solve_threads * part_].post(change, stamp_);
  }

 private:
  __device__ static ChainStorage& storage() {
    extern __shared__ uint4 chain_words[];
    return *reinterpret_cast<ChainStorage*>(chain_words);
  }
  __device__ static tile::Barrier arrived(unsigned rank) {
    return {tile::shared_address(&storage().arrived[rank])};
  }

  __device__ const ChainStorage::Part& await_part(int part) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
    if (const int rank = part - (part_ - rank_); rank >= 0) {
      arrived(rank).await(0);
      return storage().cluster[rank];
    }
#endif
    const uint4 change = mailbox_[solve_threads * part].await(stamp_);
    storage().relayed[part % 2][warp_][tile::lane()] = change;
    __syncthreads();
    return storage().relayed[part % 2];
  }

  __device__ void load_tiles(int part) {
#pragma unroll
    for (int i = 0; i < 2 * solve_warps; ++i)
      tiles_[i / 2][i % 2] = __ldcg(grams_[i % 2] + solve_threads * part + 32 * (i / 2));
  }

  __device__ void add(uint4 output_gram, uint4 hidden_gram, uint4 change) {
    const auto left = [](uint4 words) { return Left{{words.x, words.y, words.z, words.w}}; };
    const Right right{{change.x, change.y, change.z, change.w}};
    mma(output, 0, left(output_gram), right);
    mma(hidden, 0, left(hidden_gram), right);
  }

  Letter* mailbox_;
  unsigned stamp_;
  int part_;
  int cluster_;
  int rank_;
  int warp_ = tile::warp();
  int chunk_rows_;
  int chunk_warps_;
  int leader_;  ///< the first warp of this one's chunk
  uint4 (*diagonal_)[2][32];
  const uint4* grams_[2];
  uint4 diagonal_tiles_[2];      ///< what the warp's rows do to each other, if they are several chunks
  uint4 tiles_[solve_warps][2];  ///< for the next of the earlier parts
};

}  // namespace perceptile::online
