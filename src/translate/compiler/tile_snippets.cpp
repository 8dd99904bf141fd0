#include <array>

#include "translate/compiler/snippets.hpp"

namespace perceptile::translate::compiler {
namespace {

constexpr auto device_snippets = std::to_array<Snippet>({
    {"tile_threads", R"(
constexpr int tile_threads = 256;
// A product with a shorter side than this goes to teams.
constexpr int tiles_from = 8;  // tune: 2 8 32 128
// A product takes the large tile if it has this many of them, and otherwise the small one.
constexpr int large_tiles_from = 96;  // tune: 1 32 96 256
constexpr int large_tile_rows = 128;  // tune: 64 128
constexpr int large_tile_columns = 64;  // tune: 64 128
constexpr int large_tile_depth = 16;  // tune: 16 32
constexpr int small_tile_rows = 32;  // tune: 16 32 64
constexpr int small_tile_columns = 16;  // tune: 16 32
constexpr int small_tile_depth = 64;  // tune: 32 64 128
)"},
    {"Contiguous", R"(
// The direction in which an operand's elements are neighbours in memory.
enum class Contiguous { in_depth, in_side, nowhere };
)"},
    {"OperandTile", R"(
template <typename T>
struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) Quad {
  T at[4];
};

// One thread's share of an operand's tile, on its way from global to shared memory.
template <typename T, int Side, int Depth, Contiguous Along>
struct OperandTile {
  static constexpr int quads = Side * Depth / 4, own_quads = (quads - 1) / tile_threads + 1;
  static constexpr bool runs_deep = Along == Contiguous::in_depth;
  using Shared = Quad<T>[Depth][Side / 4 + 1];  // padded, against bank conflicts
  Quad<T> held[own_quads];

  __device__ static int side_of(int quad) { return runs_deep ? quad / 4 % Side : quad % (Side / 4) * 4; }
  __device__ static int depth_of(int quad) { return runs_deep ? (quad / 4 / Side * 4 + quad % 4) * 4 : quad / (Side / 4); }

  // Past an edge it repeats the last element, which no sum that is kept will use.
  template <typename At>
  __device__ void fetch(At at, int64_t first_side, int64_t sides, int64_t first_depth, int64_t depths) {
#pragma unroll
    for (int n = 0; n < own_quads; ++n) {
      const int quad = threadIdx.x + n * tile_threads;
      if (quads % tile_threads != 0 && quad >= quads) break;
      const int64_t side = smaller(first_side + side_of(quad), sides - 1);
      const int64_t depth = smaller(first_depth + depth_of(quad), depths - 1);
      const int spare = int(smaller<int64_t>(runs_deep ? depths - 1 - depth : sides - 1 - side, 3));
      const T* first = at(side, depth);
      if (Along != Contiguous::nowhere && spare == 3 && reinterpret_cast<uintptr_t>(first) % alignof(Quad<T>) == 0) {
        held[n] = *reinterpret_cast<const Quad<T>*>(first);
        continue;
      }
#pragma unroll
      for (int i = 0; i < 4; ++i)
        held[n].at[i] = Along == Contiguous::nowhere ? *at(side + smaller(i, spare), depth) : first[smaller(i, spare)];
    }
  }

  __device__ void store(Shared& shared) const {
#pragma unroll
    for (int n = 0; n < own_quads; ++n) {
      const int quad = threadIdx.x + n * tile_threads, side = side_of(quad), depth = depth_of(quad);
      if (quads % tile_threads != 0 && quad >= quads) break;
      if constexpr (runs_deep) {
#pragma unroll
        for (int i = 0; i < 4; ++i) shared[depth + i][side / 4].at[side % 4] = held[n].at[i];
      } else {
        shared[depth][side / 4] = held[n];
      }
    }
  }
};
)"},
    {"BlockTiling", R"(
// A block computes Rows x Columns sums, and each thread OwnRows x OwnColumns of them. If that leaves threads over,
// they split the depth into slices.
template <int Rows, int Columns, int FullDepth, int OwnRows, int OwnColumns>
struct BlockTiling {
  static constexpr int down = Rows / OwnRows, across = Columns / OwnColumns, slices = tile_threads / (down * across);

  __host__ __device__ static int64_t tiles(int64_t rows, int64_t columns) {
    return ((rows - 1) / Rows + 1) * ((columns - 1) / Columns + 1);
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
    constexpr int Depth = sizeof(T) > 4 && FullDepth > 32 ? 32 : FullDepth;  // to fit in shared memory
    OperandTile<A, Rows, Depth, LeftAlong> a;
    OperandTile<B, Columns, Depth, RightAlong> b;
    __shared__ typename decltype(a)::Shared shared_a;
    __shared__ typename decltype(b)::Shared shared_b;
    const int x = threadIdx.x % across, y = threadIdx.x / across % down, slice = threadIdx.x / (across * down);
    const int64_t tiles_across = (columns - 1) / Columns + 1;

    for (int64_t tile = blockIdx.x; tile < tiles(rows, columns); tile += gridDim.x) {
      const int64_t top = tile / tiles_across * Rows, side = tile % tiles_across * Columns;
      T sums[OwnRows][OwnColumns] = {};
      const auto add_terms = [&](int k) {
        Quad<A> own_a[OwnRows / 4];
        Quad<B> own_b[OwnColumns / 4];
#pragma unroll
        for (int i = 0; i < OwnRows / 4; ++i) own_a[i] = shared_a[k][i * down + y];
#pragma unroll
        for (int j = 0; j < OwnColumns / 4; ++j) own_b[j] = shared_b[k][j * across + x];
#pragma unroll
        for (int i = 0; i < OwnRows; ++i) {
#pragma unroll
          for (int j = 0; j < OwnColumns; ++j) sums[i][j] += term(own_a[i / 4].at[i % 4], own_b[j / 4].at[j % 4]);
        }
      };
      // Each step's operands are fetched while the step before it is summed.
      for (int64_t next = 0; next < depth + Depth; next += Depth) {
        if (next < depth) {
          a.fetch(left, top, rows, next, depth);
          b.fetch(right, side, columns, next, depth);
        }
        if (next > depth) {
          for (int k = slice; k < depth + Depth - next; k += slices) add_terms(k);
        } else if (next > 0) {
#pragma unroll
          for (int k = 0; k < Depth; k += slices) add_terms(k + slice);
        }
        __syncthreads();
        if (next >= depth) break;
        a.store(shared_a);
        b.store(shared_b);
        __syncthreads();
      }

      const auto keep = [&](int row, int column, T total) {
        if (top + row < rows && side + column < columns) finish(top + row, side + column, total);
      };
      __shared__ T parts[slices][slices > 1 ? Rows * Columns : 1];
#pragma unroll
      for (int i = 0; i < OwnRows; ++i) {
#pragma unroll
        for (int j = 0; j < OwnColumns; ++j) {
          const int row = (i / 4 * down + y) * 4 + i % 4, column = (j / 4 * across + x) * 4 + j % 4;
          if constexpr (slices > 1) parts[slice][row * Columns + column] = sums[i][j];
          else keep(row, column, sums[i][j]);
        }
      }
      if constexpr (slices > 1) {
        __syncthreads();
        for (int at = threadIdx.x; at < Rows * Columns; at += tile_threads) {
          T total = parts[0][at];
          for (int other = 1; other < slices; ++other) total += parts[other][at];
          keep(at / Columns, at % Columns, total);
        }
      }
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
  using Large = BlockTiling<large_tile_rows, large_tile_columns, large_tile_depth, large_tile_rows / 16,
                            large_tile_columns / 16>;
  using Small = BlockTiling<small_tile_rows, small_tile_columns, small_tile_depth, 4, 4>;
  const bool fills_large = 2 * rows > large_tile_rows && 2 * columns > large_tile_columns;
  fills_large && products * Large::tiles(rows, columns) >= large_tiles_from ? launch(Large{}) : launch(Small{});
}
)"},
});

}  // namespace

Snippets tile_snippets() { return {device_snippets, host_snippets}; }

}  // namespace perceptile::translate::compiler
