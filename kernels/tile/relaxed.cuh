// Words that one block writes while another reads. Each word is atomic on its own; none is ordered
// with another.
#pragma once

#include <cstdint>

namespace perceptile::tile {

__device__ inline uint4 load_relaxed(const std::uint32_t* address) {
  uint4 words;
  asm volatile("ld.relaxed.gpu.global.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
               : "l"(address));
  return words;
}

__device__ inline ulonglong2 load_relaxed(const std::uint64_t* address) {
  ulonglong2 words;
  asm volatile("ld.relaxed.gpu.global.v2.b64 {%0, %1}, [%2];" : "=l"(words.x), "=l"(words.y) : "l"(address));
  return words;
}

__device__ inline void store_relaxed(std::uint64_t* address, std::uint64_t low, std::uint64_t high) {
  asm volatile("st.relaxed.gpu.global.v2.b64 [%0], {%1, %2};" ::"l"(address), "l"(low), "l"(high));
}

__device__ inline void store_relaxed(std::uint32_t* address, std::uint32_t word) {
  asm volatile("st.relaxed.gpu.global.b32 [%0], %1;" ::"l"(address), "r"(word));
}

__device__ inline void store_relaxed(std::uint32_t* address, std::uint32_t low, std::uint32_t high) {
  asm volatile("st.relaxed.gpu.global.v2.b32 [%0], {%1, %2};" ::"l"(address), "r"(low), "r"(high));
}

}  // namespace perceptile::tile
