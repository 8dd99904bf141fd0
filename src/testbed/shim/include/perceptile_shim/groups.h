// Cooperative groups within a block.
#pragma once

#include "prelude.h"

namespace cooperative_groups {

/// A block, or some lanes of one warp.
class thread_group {
 public:
  constexpr explicit thread_group(unsigned lanes = 0) : lanes_(lanes) {}

  void sync(PERCEPTILE_SHIM_LINE) const { lanes_ == 0 ? __syncthreads(line) : __syncwarp(lanes_, line); }
  unsigned num_threads() const { return lanes_ == 0 ? blockDim.x * blockDim.y * blockDim.z : __popc(lanes_); }
  unsigned size() const { return num_threads(); }
  unsigned thread_rank() const {
    if (lanes_ == 0) return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    return __popc(lanes_ & ((1U << perceptile::shim::lane_index()) - 1));
  }

 protected:
  unsigned lanes_;
};

struct thread_block : thread_group {
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 dim_threads() { return blockDim; }
  static dim3 group_dim() { return blockDim; }
};

class coalesced_group : public thread_group {
 public:
  using thread_group::thread_group;

  template <typename T>
  T shfl(T value, unsigned rank, PERCEPTILE_SHIM_LINE) const {
    unsigned lanes = lanes_;
    for (rank %= size(); rank > 0; --rank) lanes &= lanes - 1;
    return perceptile::shim::shuffle(lanes_, value, __ffs(lanes) - 1, line);
  }
  template <typename T>
  T shfl_down(T value, unsigned distance, PERCEPTILE_SHIM_LINE) const {
    return shfl(value, thread_rank() + (thread_rank() + distance < size() ? distance : 0), line);
  }
  template <typename T>
  T shfl_up(T value, unsigned distance, PERCEPTILE_SHIM_LINE) const {
    return shfl(value, thread_rank() - (distance <= thread_rank() ? distance : 0), line);
  }
  int any(int vote, PERCEPTILE_SHIM_LINE) const { return __any_sync(lanes_, vote, line); }
  int all(int vote, PERCEPTILE_SHIM_LINE) const { return __all_sync(lanes_, vote, line); }
  unsigned ballot(int vote, PERCEPTILE_SHIM_LINE) const {
    return __reduce_or_sync(lanes_, vote ? 1U << thread_rank() : 0U, line);
  }
  template <typename T>
  unsigned match_any(T value, PERCEPTILE_SHIM_LINE) const {
    const unsigned equal = __match_any_sync(lanes_, value, line);
    unsigned ranks = 0;
    for (unsigned rest = lanes_, rank = 1; rest != 0; rest &= rest - 1, rank *= 2)
      ranks |= equal & rest & -rest ? rank : 0;
    return ranks;
  }
};

inline thread_block this_thread_block() { return thread_block(); }
inline coalesced_group coalesced_threads(PERCEPTILE_SHIM_LINE) { return coalesced_group(__activemask(line)); }

inline coalesced_group tiled_partition(const thread_group&, unsigned size) {
  return coalesced_group(~0U >> (32 - size) << (perceptile::shim::lane_index() & -size));
}

template <unsigned Size, typename Parent = void>
class thread_block_tile : public coalesced_group {
  static_assert(Size <= 32, "the host shim has no tiles of several warps");

 public:
  explicit thread_block_tile(const thread_group& parent)
      : coalesced_group(tiled_partition(parent, Size)),
        meta_rank_(parent.thread_rank() / Size),
        meta_size_((parent.size() + Size - 1) / Size) {}
  template <typename Other>
  thread_block_tile(const thread_block_tile<Size, Other>& other)
      : coalesced_group(other), meta_rank_(other.meta_group_rank()), meta_size_(other.meta_group_size()) {}

  static constexpr unsigned size() { return Size; }
  static constexpr unsigned num_threads() { return Size; }
  static unsigned thread_rank() { return perceptile::shim::lane_index() % Size; }
  unsigned meta_group_rank() const { return meta_rank_; }
  unsigned meta_group_size() const { return meta_size_; }

  template <typename T>
  T shfl(T value, int rank, PERCEPTILE_SHIM_LINE) const {
    return __shfl_sync(lanes_, value, rank, Size, line);
  }
  template <typename T>
  T shfl_down(T value, unsigned distance, PERCEPTILE_SHIM_LINE) const {
    return __shfl_down_sync(lanes_, value, distance, Size, line);
  }
  template <typename T>
  T shfl_up(T value, unsigned distance, PERCEPTILE_SHIM_LINE) const {
    return __shfl_up_sync(lanes_, value, distance, Size, line);
  }
  template <typename T>
  T shfl_xor(T value, unsigned flipped, PERCEPTILE_SHIM_LINE) const {
    return __shfl_xor_sync(lanes_, value, flipped, Size, line);
  }

 private:
  unsigned meta_rank_;
  unsigned meta_size_;
};

template <unsigned Size, typename Parent>
thread_block_tile<Size, Parent> tiled_partition(const Parent& parent) {
  return thread_block_tile<Size, Parent>(parent);
}

/// For indices only: blocks run one after another, and cannot wait for each other.
struct grid_group {
  using Count = unsigned long long;
  static Count num_blocks() { return Count{gridDim.x} * gridDim.y * gridDim.z; }
  static Count block_rank() { return (Count{blockIdx.z} * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x; }
  static Count num_threads() { return num_blocks() * thread_block().size(); }
  static Count size() { return num_threads(); }
  static Count thread_rank() { return block_rank() * thread_block().size() + thread_block().thread_rank(); }
  static dim3 block_index() { return blockIdx; }
  static dim3 dim_blocks() { return gridDim; }
  static void sync() { perceptile::shim::trap("synchronises a grid that was not launched as cooperative"); }
};

inline grid_group this_grid() { return {}; }
inline void sync(const grid_group& grid) { grid.sync(); }
inline void sync(const thread_group& group, PERCEPTILE_SHIM_LINE) { group.sync(line); }

#define PERCEPTILE_SHIM_COMBINER(NAME, RESULT)      \
  template <typename T>                             \
  struct NAME {                                     \
    T operator()(T a, T b) const { return RESULT; } \
  };
PERCEPTILE_SHIM_COMBINER(plus, a + b)
PERCEPTILE_SHIM_COMBINER(less, b < a ? b : a)
PERCEPTILE_SHIM_COMBINER(greater, a < b ? b : a)
PERCEPTILE_SHIM_COMBINER(bit_and, (a & b))
PERCEPTILE_SHIM_COMBINER(bit_or, a | b)
PERCEPTILE_SHIM_COMBINER(bit_xor, a ^ b)

template <typename Group, typename T, typename Combine = plus<T>>
T inclusive_scan(const Group& group, T value, Combine combine = {}, PERCEPTILE_SHIM_LINE) {
  for (unsigned distance = 1; distance < group.size(); distance *= 2) {
    const T earlier = group.shfl_up(value, distance, line);
    if (distance <= group.thread_rank()) value = combine(earlier, value);
  }
  return value;
}

template <typename Group, typename T, typename Combine = plus<T>>
T exclusive_scan(const Group& group, T value, Combine combine = {}, PERCEPTILE_SHIM_LINE) {
  const T earlier = group.shfl_up(inclusive_scan(group, value, combine, line), 1, line);
  return group.thread_rank() == 0 ? T{} : earlier;
}

template <typename Group, typename T, typename Combine>
T reduce(const Group& group, T value, Combine combine, PERCEPTILE_SHIM_LINE) {
  if constexpr (requires { group.shfl_xor(value, 1); }) {
    for (unsigned flipped = group.size() / 2; flipped > 0; flipped /= 2)
      value = combine(value, group.shfl_xor(value, flipped, line));
    return value;
  } else {
    return group.shfl(inclusive_scan(group, value, combine, line), group.size() - 1, line);
  }
}

}  // namespace cooperative_groups
