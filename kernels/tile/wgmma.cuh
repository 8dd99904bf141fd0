// Hopper's tensor cores. The four warps of a group multiply 64 rows straight from shared memory,
// asynchronously.
#pragma once

#include "tile/registers.cuh"
#include "tile/shared.cuh"

namespace perceptile::tile {

/// The matrix descriptor (PTX ISA) of the 16 elements of depth that start at `depth`.
template <Half T, Major Order>
__device__ std::uint64_t descriptor(Shared<T, Order> tile, int depth) {
  constexpr std::uint32_t between_panels = Order == Major::depth ? 1 : panel_bytes / 16;
  constexpr std::uint64_t between_eight_rows = swizzle_bytes / 16;
  constexpr std::uint64_t swizzle_128 = 1;
  const std::uint32_t start =
      (tile.address & 0x3ffffU) / 16 + depth * (Order == Major::depth ? 2 : row_bytes) / 16;
  return (start + (between_panels << 16U)) | between_eight_rows << 32U | swizzle_128 << 62U;
}

// The instruction names each of its registers.
// clang-format off
#define PERCEPTILE_NAMES_16 "%0,%1,%2,%3,%4,%5,%6,%7"
#define PERCEPTILE_NAMES_32 PERCEPTILE_NAMES_16 ", %8,%9,%10,%11,%12,%13,%14,%15"
#define PERCEPTILE_NAMES_48 PERCEPTILE_NAMES_32 ", %16,%17,%18,%19,%20,%21,%22,%23"
#define PERCEPTILE_NAMES_64 PERCEPTILE_NAMES_48 ", %24,%25,%26,%27,%28,%29,%30,%31"
#define PERCEPTILE_NAMES_80 PERCEPTILE_NAMES_64 ", %32,%33,%34,%35,%36,%37,%38,%39"
#define PERCEPTILE_NAMES_96 PERCEPTILE_NAMES_80 ", %40,%41,%42,%43,%44,%45,%46,%47"
#define PERCEPTILE_NAMES_128 PERCEPTILE_NAMES_96 ", %48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define PERCEPTILE_NAMES_144 PERCEPTILE_NAMES_128 ", %64,%65,%66,%67,%68,%69,%70,%71"
#define PERCEPTILE_NAMES_160 PERCEPTILE_NAMES_144 ", %72,%73,%74,%75,%76,%77,%78,%79"
#define PERCEPTILE_NAMES_192 PERCEPTILE_NAMES_160 ", %80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95"
#define PERCEPTILE_NAMES_224 PERCEPTILE_NAMES_192 ", %96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111"
#define PERCEPTILE_NAMES_256 PERCEPTILE_NAMES_224 ", %112,%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127"
#define PERCEPTILE_FOUR(i) "+f"(out[i]), "+f"(out[(i) + 1]), "+f"(out[(i) + 2]), "+f"(out[(i) + 3])
#define PERCEPTILE_SIXTEEN(i) PERCEPTILE_FOUR(i), PERCEPTILE_FOUR((i) + 4), PERCEPTILE_FOUR((i) + 8), PERCEPTILE_FOUR((i) + 12)
#define PERCEPTILE_SUMS_16 PERCEPTILE_FOUR(0), PERCEPTILE_FOUR(4)
#define PERCEPTILE_SUMS_32 PERCEPTILE_SIXTEEN(0)
#define PERCEPTILE_SUMS_48 PERCEPTILE_SUMS_32, PERCEPTILE_FOUR(16), PERCEPTILE_FOUR(20)
#define PERCEPTILE_SUMS_64 PERCEPTILE_SUMS_32, PERCEPTILE_SIXTEEN(16)
#define PERCEPTILE_SUMS_80 PERCEPTILE_SUMS_64, PERCEPTILE_FOUR(32), PERCEPTILE_FOUR(36)
#define PERCEPTILE_SUMS_96 PERCEPTILE_SUMS_64, PERCEPTILE_SIXTEEN(32)
#define PERCEPTILE_SUMS_128 PERCEPTILE_SUMS_96, PERCEPTILE_SIXTEEN(48)
#define PERCEPTILE_SUMS_144 PERCEPTILE_SUMS_128, PERCEPTILE_FOUR(64), PERCEPTILE_FOUR(68)
#define PERCEPTILE_SUMS_160 PERCEPTILE_SUMS_128, PERCEPTILE_SIXTEEN(64)
#define PERCEPTILE_SUMS_192 PERCEPTILE_SUMS_160, PERCEPTILE_SIXTEEN(80)
#define PERCEPTILE_SUMS_224 PERCEPTILE_SUMS_192, PERCEPTILE_SIXTEEN(96)
#define PERCEPTILE_SUMS_256 PERCEPTILE_SUMS_224, PERCEPTILE_SIXTEEN(112)
#define PERCEPTILE_WGMMA_AS(type, width, rest, ...)                                                              \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #width "k16.f32." type "." type                               \
               " {" PERCEPTILE_NAMES_##width "}, " rest ";" : PERCEPTILE_SUMS_##width : __VA_ARGS__)
#define PERCEPTILE_WGMMA_OF(width, ...)                                                                          \
  if constexpr (Width == (width) && std::is_same_v<T, __half>) PERCEPTILE_WGMMA_AS("f16", width, __VA_ARGS__);   \
  if constexpr (Width == (width) && !std::is_same_v<T, __half>) PERCEPTILE_WGMMA_AS("bf16", width, __VA_ARGS__);
#define PERCEPTILE_WGMMA(width, rest) PERCEPTILE_WGMMA_OF(width, rest, "l"(left), "l"(right), "n"(turn_a), "n"(turn_b))
#define PERCEPTILE_WGMMA_FROM_REGISTERS(width, rest)                                                             \
  PERCEPTILE_WGMMA_OF(width, rest, "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(right), "n"(turn_b))
// clang-format on

/// Before products that follow any other use of their sums.
__device__ inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

/// Makes the products since the last such call one group, to wait for.
__device__ inline void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

/// Starts to add the product of two descriptors to `Width` columns of `sums`, from `First` on.
template <int Width, Half T, Major OrderA, Major OrderB, int First = 0, int Cols>
__device__ void wgmma(Strip<Cols>& sums, std::uint64_t left, std::uint64_t right) {
  static_assert((Width % 32 == 0 || Width == 16 || Width == 48 || Width == 80 || Width == 144) &&
                Width <= 256);
  static_assert(First + Width <= Cols);
  constexpr int turn_a = OrderA == Major::extent ? 1 : 0;
  constexpr int turn_b = OrderB == Major::extent ? 1 : 0;
  float* out = sums.values + First / 2;
  PERCEPTILE_WGMMA(16, "%8, %9, 1, 1, 1, %10, %11")
  PERCEPTILE_WGMMA(32, "%16, %17, 1, 1, 1, %18, %19")
  PERCEPTILE_WGMMA(48, "%24, %25, 1, 1, 1, %26, %27")
  PERCEPTILE_WGMMA(64, "%32, %33, 1, 1, 1, %34, %35")
  PERCEPTILE_WGMMA(80, "%40, %41, 1, 1, 1, %42, %43")
  PERCEPTILE_WGMMA(96, "%48, %49, 1, 1, 1, %50, %51")
  PERCEPTILE_WGMMA(128, "%64, %65, 1, 1, 1, %66, %67")
  PERCEPTILE_WGMMA(144, "%72, %73, 1, 1, 1, %74, %75")
  PERCEPTILE_WGMMA(160, "%80, %81, 1, 1, 1, %82, %83")
  PERCEPTILE_WGMMA(192, "%96, %97, 1, 1, 1, %98, %99")
  PERCEPTILE_WGMMA(224, "%112, %113, 1, 1, 1, %114, %115")
  PERCEPTILE_WGMMA(256, "%128, %129, 1, 1, 1, %130, %131")
}

/// The same with each warp's 16 rows of the left operand in its registers, as mma.sync takes them.
template <Half T, Major OrderB, int Width>
__device__ void wgmma(Strip<Width>& sums, const std::uint32_t (&left)[4], std::uint64_t right) {
  static_assert(Width == 16 || Width == 32 || Width == 64 || Width == 128);
  constexpr int turn_b = OrderB == Major::extent ? 1 : 0;
  float* out = sums.values;
  PERCEPTILE_WGMMA_FROM_REGISTERS(16, "{%8, %9, %10, %11}, %12, 1, 1, 1, %13")
  PERCEPTILE_WGMMA_FROM_REGISTERS(32, "{%16, %17, %18, %19}, %20, 1, 1, 1, %21")
  PERCEPTILE_WGMMA_FROM_REGISTERS(64, "{%32, %33, %34, %35}, %36, 1, 1, 1, %37")
  PERCEPTILE_WGMMA_FROM_REGISTERS(128, "{%64, %65, %66, %67}, %68, 1, 1, 1, %69")
}

/// Starts to add one step of a * b to the first `Width` columns of `sums`.
template <int Width, int Cols, Half T, Major OrderA, Major OrderB>
__device__ void start_product(Strip<Cols>& sums, Shared<T, OrderA> a, Shared<T, OrderB> b) {
  begin_products();
#pragma unroll
  for (int depth = 0; depth < step_depth; depth += 16) {
    constexpr int first = Width < 256 ? Width : 256;  // the instruction has at most 256 columns
    wgmma<first, T, OrderA, OrderB>(sums, descriptor(a, depth), descriptor(b, depth));
    if constexpr (first < Width)
      wgmma<Width - first, T, OrderA, OrderB, first>(sums, descriptor(a, depth),
                                                     descriptor(b.from(first), depth));
  }
  commit_products();
}

/// Waits until all steps but the last have finished with their shared tiles.
__device__ inline void await_earlier_products() {
  asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
}

/// The compiler must have the sums in their registers here, and may assume nothing of them afterwards.
template <int Cols>
__device__ void pin(Strip<Cols>& sums) {
#pragma unroll
  for (float& value : sums.values) asm volatile("" : "+f"(value)::"memory");
}

/// Waits until `sums` may be read.
template <int Cols>
__device__ void await_products(Strip<Cols>& sums) {
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  pin(sums);
}

}  // namespace perceptile::tile
