#include <array>

#include "translate/compiler/snippets.hpp"

namespace perceptile::translate::compiler {
namespace {

constexpr auto device_snippets = std::to_array<Snippet>({
    {"tile_threads", R"(
constexpr int tile_threads = 256;
// A product with a shorter side than this goes to teams.
constexpr int tiles_from = 8;  // tune: 2 8 32 128
// A product takes the largest tile of which it has this many, or else the small one.
constexpr int fewest_tiles = 96;  // tune: 1 32 96 256
constexpr int large_tile_rows = 128;  // tune: 64 128
constexpr int large_tile_columns = 64;  // tune: 64 128
constexpr int large_tile_depth = 16;  // tune: 16 32
constexpr int medium_tile_depth = 64;  // tune: 16 32 64
constexpr int small_tile_rows = 32;  // tune: 16 32 64
constexpr int small_tile_columns = 16;  // tune: 16 32
constexpr int small_tile_depth = 64;  // tune: 32 64 128
// The elements in each load from global memory. Single ones are faster where rows are not aligned.
constexpr int large_tile_loads = 4;  // tune: 1 4
constexpr int small_tile_loads = 1;  // tune: 1 4
)"},
    {"Contiguous", R"(
// The direction in which an operand's elements are neighbours in memory.
enum class Contiguous { in_depth, in_side, nowhere };
)"},
    {"OperandTile", R"(
// One thread's share of an operand's tile, on its way from global to shared memory. It is a few quads of elements.
// With vector loads a quad lies along the contiguous direction. Otherwise it lies across it, and a warp along it.
template <typename T, int Side, int Depth, Contiguous Along, int Loads>
struct OperandTile {
  static constexpr int quads = Side * Depth / 4, own_quads = (quads - 1) / tile_threads + 1;
  static constexpr bool is_vector = Loads == 4 && Along != Contiguous::nowhere;
  static constexpr bool runs_deep = (Along == Contiguous::in_depth) == is_vector;
  using Shared = Quad<T>[Depth][Side / 4 + 1];  // padded, against bank conflicts
  Quad<T> held[own_quads];

  __device__ static int side_of(unsigned quad, int i) {
    if (is_vector) return runs_deep ? quad / 4 % Side : quad % (Side / 4) * 4 + i;
    return runs_deep ? quad % Side : quad / Depth * 4 + i;
  }
  __device__ static int depth_of(unsigned quad, int i) {
    if (is_vector) return runs_deep ? (quad / 4 / Side * 4 + quad % 4) * 4 + i : quad / (Side / 4);
    return runs_deep ? quad / Side * 4 + i : quad % Depth;
  }

  // The tile has `sides` x `depths` elements. Past an edge the last is repeated, which no sum that is kept will use.
  template <typename At>
  __device__ void fetch(At at, int64_t first_side, int sides, int64_t first_depth, int depths) {
#pragma unroll
    for (int n = 0; n < own_quads; ++n) {
      const unsigned quad = threadIdx.x % tile_threads + n * tile_threads;
      if (quads % tile_threads != 0 && quad >= quads) break;
      const auto address = [&](int i) {
        return at(first_side + smaller(side_of(quad, i), sides - 1),
                  first_depth + smaller(depth_of(quad, i), depths - 1));
      };
      const bool is_whole = runs_deep ? depth_of(quad, 3) < depths : side_of(quad, 3) < sides;
      if (is_vector && is_whole && Quad<T>::starts_at(address(0))) {
        held[n] = *reinterpret_cast<const Quad<T>*>(address(0));
      } else {
#pragma unroll
        for (int i = 0; i < 4; ++i) held[n].at[i] = *address(i);
      }
    }
  }

  __device__ void store(Shared& shared) const {
#pragma unroll
    for (int n = 0; n < own_quads; ++n) {
      const unsigned quad = threadIdx.x % tile_threads + n * tile_threads, side = side_of(quad, 0);
      if (quads % tile_threads != 0 && quad >= quads) break;
      if constexpr (runs_deep) {
#pragma unroll
        for (int i = 0; i < 4; ++i) shared[depth_of(quad, i)][side / 4].at[side % 4] = held[n].at[i];
      } else {
        shared[depth_of(quad, 0)][side / 4] = held[n];
      }
    }
  }
};
)"},
    {"BlockTiling", R"(
// A block computes Rows x Columns sums, and each thread OwnRows x OwnColumns of them. If that leaves threads over,
// they split the depth into slices.
template <int Rows, int Columns, int FullDepth, int OwnRows, int OwnColumns, int Loads>
struct BlockTiling {
  static constexpr int down = Rows / OwnRows, across = Columns / OwnColumns, slices = tile_threads / (down * across);
  static_assert(slices > 0, "a block has too few threads for this tile");

  __host__ __device__ static int64_t tiles(int64_t rows, int64_t columns) {
    return ((rows - 1) / Rows + 1) * ((columns - 1) / Columns + 1);
  }
  static bool is_filled_by(int64_t products, int64_t rows, int64_t columns) {
    return 2 * rows > Rows && 2 * columns > Columns && products * tiles(rows, columns) >= fewest_tiles;
  }
  static dim3 blocks(int64_t products, int64_t rows, int64_t columns) {
    return dim3(unsigned(smaller<int64_t>(tiles(rows, columns), most_blocks)), unsigned(smaller<int64_t>(products, 65535)));
  }

  template <typename Body>
  __device__ void for_each_product(int64_t count, Body body) const {
    for (int64_t product = blockIdx.y; product < count; product += gridDim.y) body(product);
  }

  // Calls finish(i, j, the sum over k of term(*left(i, k), *right(j, k))) for each row i and column j.
  template <typename T, Contiguous LeftAlong, Contiguous RightAlong, typename Left, typename Right, typename Term,
            typename Finish>
  __device__ void contract(int64_t rows, int64_t columns, int64_t depth, Left left, Right right, Term term,
                           Finish finish) const {
    using A = std::remove_const_t<std::remove_pointer_t<decltype(left(0, 0))>>;
    using B = std::remove_const_t<std::remove_pointer_t<decltype(right(0, 0))>>;
    constexpr int static_bytes = 48 * 1024;
    constexpr int step_bytes = (Rows + 4) * sizeof(A) + (Columns + 4) * sizeof(B);
    constexpr int Depth = FullDepth * step_bytes > static_bytes ? FullDepth / 2 : FullDepth;
    constexpr int stages = 2 * Depth * step_bytes > static_bytes ? 1 : 2;
    static_assert(Depth % slices == 0, "each slice needs a share of the depth");
    OperandTile<A, Rows, Depth, LeftAlong, Loads> a;
    OperandTile<B, Columns, Depth, RightAlong, Loads> b;
    union Shared {
      struct {
        typename decltype(a)::Shared left;
        typename decltype(b)::Shared right;
      } operands[stages];
      Quad<T> parts[slices][4 * down][across];  // 4 x 4 sums of each thread
    };
    __shared__ Shared shared;
    const int x = threadIdx.x % across, y = threadIdx.x / across % down, slice = threadIdx.x / (across * down);
    const int64_t tiles_across = (columns - 1) / Columns + 1;

    for (int64_t tile = blockIdx.x; tile < tiles(rows, columns); tile += gridDim.x) {
      const int64_t top = tile / tiles_across * Rows, side = tile % tiles_across * Columns;
      const int height = int(smaller<int64_t>(rows - top, Rows)), width = int(smaller<int64_t>(columns - side, Columns));
      const auto fetch = [&](int64_t first, int count) {
        a.fetch(left, top, height, first, count);
        b.fetch(right, side, width, first, count);
      };
      Quad<T> sums[OwnRows][OwnColumns / 4] = {};
      const auto add_terms = [&](int stage, int k) {
        Quad<A> own_a[OwnRows / 4];
        Quad<B> own_b[OwnColumns / 4];
#pragma unroll
        for (int i = 0; i < OwnRows / 4; ++i) own_a[i] = shared.operands[stage].left[k][i * down + y];
#pragma unroll
        for (int j = 0; j < OwnColumns / 4; ++j) own_b[j] = shared.operands[stage].right[k][j * across + x];
#pragma unroll
        for (int i = 0; i < OwnRows; ++i) {
#pragma unroll
          for (int j = 0; j < OwnColumns; ++j)
            sums[i][j / 4].at[j % 4] += term(own_a[i / 4].at[i % 4], own_b[j / 4].at[j % 4]);
        }
      };
      const auto publish = [&](int stage) {
        if (stages == 1) __syncthreads();
        a.store(shared.operands[stage].left);
        b.store(shared.operands[stage].right);
        __syncthreads();
      };

      // Each step's operands are fetched while the step before it is summed.
      int stage = 0;
      int64_t next = Depth;
      fetch(0, int(smaller<int64_t>(depth, Depth)));
      publish(stage);
      for (; next < depth; next += Depth) {
        next + Depth <= depth ? fetch(next, Depth) : fetch(next, int(depth - next));
#pragma unroll
        for (int k = 0; k < Depth; k += slices) add_terms(stage, k + slice);
        stage = (stage + 1) % stages;
        publish(stage);
      }
      for (int k = slice; k < int(depth + Depth - next); k += slices) add_terms(stage, k);

      // The slices' sums meet in shared memory, from where neighbouring threads finish neighbouring columns.
#pragma unroll
      for (int part = 0; part < OwnRows / 4 * (OwnColumns / 4); ++part) {
        const int i = part / (OwnColumns / 4), j = part % (OwnColumns / 4);
        __syncthreads();
#pragma unroll
        for (int row = 0; row < 4; ++row) shared.parts[slice][4 * y + row][x] = sums[4 * i + row][j];
        __syncthreads();
#pragma unroll 4
        for (int first = 0; first < 16 * down * across; first += tile_threads) {
          const int row = (first + threadIdx.x) / (4 * across), column = (first + threadIdx.x) % (4 * across);
          if (row >= 4 * down || 4 * down * i + row >= height || 4 * across * j + column >= width) continue;
          T total = shared.parts[0][row][column / 4].at[column % 4];
          for (int other = 1; other < slices; ++other) total += shared.parts[other][row][column / 4].at[column % 4];
          finish(top + 4 * down * i + row, side + 4 * across * j + column, total);
        }
      }
      __syncthreads();
    }
  }
};
)"},
});

constexpr auto host_snippets = std::to_array<Snippet>({
    {"is_worth_tiles", R"(
bool is_worth_tiles(int64_t rows, int64_t columns, int64_t depth) {
  return rows >= tiles_from && columns >= tiles_from && depth >= tiles_from;
}
)"},
    {"with_tiling", R"(
template <typename Launch>
void with_tiling(int64_t products, int64_t rows, int64_t columns, Launch launch) {
  using Large = BlockTiling<large_tile_rows, large_tile_columns, large_tile_depth, 8, 8, large_tile_loads>;
  using Medium = BlockTiling<64, 32, medium_tile_depth, 8, 4, small_tile_loads>;
  using Small = BlockTiling<small_tile_rows, small_tile_columns, small_tile_depth, 8, 4, small_tile_loads>;
  if (Large::is_filled_by(products, rows, columns)) return launch(Large{});
  Medium::is_filled_by(products, rows, columns) ? launch(Medium{}) : launch(Small{});
}
)"},
});

}  // namespace

Snippets tile_snippets() { return {device_snippets, host_snippets}; }

}  // namespace perceptile::translate::compiler
