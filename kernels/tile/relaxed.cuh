// Words that one block writes while another reads. Each 32-bit word is atomic on its own; none is ordered
// with another.
#pragma once

#include <cstdint>

namespace perceptile::tile {

template <int Count>
struct Words {
  std::uint32_t values[Count];
};

template <int Count>
__device__ Words<Count> load_relaxed(const std::uint32_t* address) {
  static_assert(Count == 2 || Count == 4);
  Words<Count> words;
  std::uint32_t* w = words.values;
  if constexpr (Count == 2) {
    asm volatile("ld.relaxed.gpu.global.v2.b32 {%0, %1}, [%2];" : "=r"(w[0]), "=r"(w[1]) : "l"(address));
  } else {
    asm volatile("ld.relaxed.gpu.global.v4.b32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
                 : "l"(address));
  }
  return words;
}

__device__ inline void store_relaxed(std::uint32_t* address, std::uint32_t word) {
  asm volatile("st.relaxed.gpu.global.b32 [%0], %1;" ::"l"(address), "r"(word));
}

__device__ inline void store_relaxed(std::uint32_t* address, std::uint32_t low, std::uint32_t high) {
  asm volatile("st.relaxed.gpu.global.v2.b32 [%0], {%1, %2};" ::"l"(address), "r"(low), "r"(high));
}

}  // namespace perceptile::tile
