#include <array>

#include "translate/compiler/snippets.hpp"

namespace perceptile::translate::compiler {
namespace {

constexpr auto device_snippets = std::to_array<Snippet>({
    {"threads_per_item", R"(
// 1 for a thread, 32 for a warp, more for a block or its share of one, and 0 to choose by the sizes.
constexpr int threads_per_item = 0;  // tune: 0 1 32 1024
)"},
    {"columns_per_block", R"(// The work items of a block whose threads walk down columns.
constexpr int columns_per_block = 8;  // tune: 4 8 16 32
)"},
    {"ThreadTeam", R"(
// `Size` threads that share a work item. They are `Gap` apart, and those between them have the next items.
template <int Size, int Gap = 1>
struct ThreadTeam {
  static constexpr int per_block = threads_per_block / Size;
  unsigned lane = 0;
  // A spare team has no item, but its block's barriers need it. It follows the block's last team, and stores nothing.
  bool is_spare = false;
  unsigned column = 0;  // of the team whose results this one gets

  static unsigned blocks(int64_t items) { return unsigned(smaller<int64_t>((items - 1) / per_block + 1, most_blocks)); }

  template <typename Body>
  __device__ void for_items(int64_t count, Body body) {
    lane = threadIdx.x / Gap % Size;
    const int place = Gap > 1 ? threadIdx.x % Gap : threadIdx.x / Size;
    for (int64_t first = int64_t{blockIdx.x} * per_block; first < count; first += int64_t{gridDim.x} * per_block) {
      is_spare = first + place >= count;
      if (Gap > 1) column = is_spare ? unsigned(count - 1 - first) : place;
      if (Gap > 1 || !is_spare) body(is_spare ? count - 1 : first + place);
    }
  }

  __device__ bool leads() const { return lane == 0 && !is_spare; }

  template <typename Count, typename Body>
  __device__ void share(Count count, Body body) const {
    using Step = std::make_unsigned_t<decltype(count + 0)>;
    if (is_spare || count <= 0) return;
#pragma unroll inner_unrolling
    for (Step step = lane; step < Step(count); step += Size) body(Count(step));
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
  if (threads == 1) return launch(ThreadTeam<1>{});
  threads == 32 ? launch(ThreadTeam<32>{}) : launch(ThreadTeam<threads_per_block>{});
}
)"},
    {"with_column_team", R"(
// Neighbouring items read neighbouring elements, so a thread each is best once there are enough of them.
template <typename Launch>
void with_column_team(int64_t items, int64_t length, Launch launch) {
  const bool shares = threads_per_item > 0 ? threads_per_item > 1 : length >= 64 && items < 32768;
  shares ? launch(ThreadTeam<threads_per_block / columns_per_block, columns_per_block>{}) : launch(ThreadTeam<1>{});
}
)"},
});

}  // namespace

Snippets team_snippets() { return {device_snippets, host_snippets}; }

}  // namespace perceptile::translate::compiler
