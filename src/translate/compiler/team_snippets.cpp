#include <array>

#include "translate/compiler/snippets.hpp"

namespace perceptile::translate::compiler {
namespace {

constexpr auto device_snippets = std::to_array<Snippet>({
    {"threads_per_item", R"(
// 1 for a thread, 32 for a warp, more for a block or its share of one, and 0 to choose by the sizes.
constexpr int threads_per_item = 0;  // tune: 0 1 32
)"},
    {"columns_per_block", R"(// The work items of a block whose threads walk down columns.
constexpr int columns_per_block = 8;  // tune: 4 8 16 32
)"},
    {"row_batch",
     R"(// The iterations whose loads a thread has in flight together, along a row and down a column.
constexpr int row_batch = 8;  // tune: 4 8 16
)"},
    {"column_batch", R"(constexpr int column_batch = 32;  // tune: 4 8 16 32
)"},
    {"Quad", R"(
template <typename T>
struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) Quad {
  T at[4];

  __device__ static bool starts_at(const T* address) {
    return reinterpret_cast<uintptr_t>(address) % alignof(Quad) == 0;
  }
};
)"},
    {"StridedAccess", R"(
// Iteration i of a shared loop accesses first[i * stride]. It does so in a register, which a batch of
// iterations loads before it starts. Both functions move `Width` iterations' elements, from `step` on.
template <typename T, bool Loads, bool Stores>
struct StridedAccess {
  using Vector = Quad<std::remove_const_t<T>>;
  T* first;
  int64_t stride;
  Vector held[8];

  __device__ StridedAccess(T* start, int64_t distance) : first(start), stride(distance) {}
  __device__ auto* at(int slot) { return &held[slot / 4].at[slot % 4]; }

  template <int Width>
  __device__ void load(int slot, int64_t step) {
    if constexpr (Loads) {
      if (Width == 4 && stride == 1 && Vector::starts_at(first)) {
        held[slot / 4] = *reinterpret_cast<const Vector*>(first + step);
      } else {
#pragma unroll
        for (int i = 0; i < Width; ++i) *at(slot + i) = first[(step + i) * stride];
      }
    }
  }

  template <int Width>
  __device__ void store(int slot, int64_t step) {
    if constexpr (Stores) {
      if (Width == 4 && stride == 1 && Vector::starts_at(first)) {
        *reinterpret_cast<Vector*>(first + step) = held[slot / 4];
      } else {
#pragma unroll
        for (int i = 0; i < Width; ++i) first[(step + i) * stride] = *at(slot + i);
      }
    }
  }
};
)"},
    {"strided_load", R"(
template <typename T>
__device__ StridedAccess<const T, true, false> strided_load(const T* first, int64_t stride = 1) {
  return {first, stride};
}
)"},
    {"strided_store", R"(
template <typename T>
__device__ StridedAccess<T, false, true> strided_store(T* first, int64_t stride = 1) {
  return {first, stride};
}
)"},
    {"strided_update", R"(
template <typename T>
__device__ StridedAccess<T, true, true> strided_update(T* first, int64_t stride = 1) {
  return {first, stride};
}
)"},
    {"ThreadTeam", R"(
// `Size` threads that share a work item. They are `Gap` apart, and those between them have the next items.
template <int Size, int Batch, int Gap = 1>
struct ThreadTeam {
  static constexpr int per_block = threads_per_block / Size;
  unsigned lane = 0;
  // A spare team has no item, but its block's barriers need it. It follows the block's last team, and stores nothing.
  bool is_spare = false;
  unsigned column = 0;  // of the team whose results this one gets

  static dim3 blocks(int64_t items) {
    const int64_t needed = (items - 1) / per_block + 1;
    return dim3(unsigned(smaller<int64_t>(needed, INT32_MAX)), unsigned((needed - 1) / INT32_MAX + 1));
  }

  // A team runs one item. In a loop over several, the addresses that are hoisted out of it would double the registers.
  template <typename Body>
  __device__ void for_items(int64_t count, Body body) {
    const int64_t first = (int64_t{blockIdx.y} * gridDim.x + blockIdx.x) * per_block;
    if (first >= count) return;
    const int place = Gap > 1 ? threadIdx.x % Gap : threadIdx.x / Size;
    lane = threadIdx.x / Gap % Size;
    is_spare = first + place >= count;
    if (Gap > 1) column = is_spare ? unsigned(count - 1 - first) : place;
    if (Gap > 1 || !is_spare) body(is_spare ? count - 1 : first + place);
  }

  __device__ bool leads() const { return lane == 0 && !is_spare; }

  // Calls body(i, a pointer for each access) for each i below `count`. The count alone decides whether a thread
  // takes four neighbours at a time, so the order of a sum does not depend on an address.
  template <typename Count, typename Body, typename... Accesses>
  __device__ void share(Count count, Body body, Accesses... accesses) const {
    if (is_spare || count <= 0) return;
    if constexpr (sizeof...(Accesses) > 0 && Size > 1 && Gap == 1) {
      if (count % 4 == 0) return share_in_batches<4, Batch>(count, body, accesses...);
    }
    share_in_batches<1, sizeof...(Accesses) == 0 ? 1 : Batch>(count, body, accesses...);
  }

  template <int Width, int Slots, typename Count, typename Body, typename... Accesses>
  __device__ void share_in_batches(Count count, Body body, Accesses&... accesses) const {
    using Step = std::make_unsigned_t<decltype(count + 0)>;
    for (Step first = lane * Width; first < Step(count); first += Slots * Size) {
      const int left = int(smaller<Step>(Step(count) - first, Slots * Size));
#pragma unroll
      for (int slot = 0; slot < Slots; slot += Width) {
        if (slot * Size < left) (accesses.template load<Width>(slot, int64_t(first) + slot * Size), ...);
      }
#pragma unroll
      for (int slot = 0; slot < Slots; slot += Width) {
        if (slot * Size >= left) break;
#pragma unroll
        for (int i = 0; i < Width; ++i) body(Count(first + slot * Size + i), accesses.at(slot + i)...);
        (accesses.template store<Width>(slot, int64_t(first) + slot * Size), ...);
      }
    }
  }

  __device__ void sync() const {
    if constexpr (Size * Gap > 32) __syncthreads();
    else if constexpr (Size > 1) __syncwarp();
  }

  // All its threads get the very same result, so that they go on to take the same branches.
  template <typename T, typename Combine>
  __device__ T combine(T value, Combine both) const {
    if constexpr (Size > 1) {
#pragma unroll
      for (int distance = 16; distance >= Gap; distance /= 2)
        value = both(value, T(__shfl_down_sync(~0u, +value, distance)));
    }
    if constexpr (Size * Gap > 32) {
      __shared__ T parts[threads_per_block / 32][Gap];
      __syncthreads();
      if (threadIdx.x % 32 < Gap) parts[threadIdx.x / 32][threadIdx.x % 32] = value;
      __syncthreads();
      value = parts[0][column];
      for (int warp = 1; warp < threads_per_block / 32; ++warp) value = both(value, parts[warp][column]);
    } else if constexpr (Size > 1) {
      value = T(__shfl_sync(~0u, +value, column));
    }
    return value;
  }
};
)"},
});

constexpr auto host_snippets = std::to_array<Snippet>({
    {"with_row_team", R"(
// Each item walks along `length` neighbouring elements. That is 0 if only the device knows it.
template <typename Launch>
void with_row_team(int64_t items, int64_t length, Launch launch) {
  const bool fills_block = length >= 4 * threads_per_block || (length >= 2 * threads_per_block && items < 1024);
  const int threads = threads_per_item > 0 ? threads_per_item : length < 32 ? 1 : fills_block ? 1024 : 32;
  if (threads == 1) return launch(ThreadTeam<1, 4>{});
  threads == 32 ? launch(ThreadTeam<32, row_batch>{}) : launch(ThreadTeam<threads_per_block, row_batch>{});
}
)"},
    {"with_column_team", R"(
// Neighbouring items read neighbouring elements, so a thread each is best once there are enough of them.
template <typename Launch>
void with_column_team(int64_t items, int64_t length, Launch launch) {
  const bool shares = threads_per_item > 0 ? threads_per_item > 1 : length >= 64 && items < 32768;
  using Columns = ThreadTeam<threads_per_block / columns_per_block, column_batch, columns_per_block>;
  shares ? launch(Columns{}) : launch(ThreadTeam<1, 8>{});
}
)"},
});

}  // namespace

Snippets team_snippets() { return {device_snippets, host_snippets}; }

}  // namespace perceptile::translate::compiler
