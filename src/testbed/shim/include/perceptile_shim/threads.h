// A thread's place in the grid, and what makes it wait for others.
#pragma once

#include "engine.h"

#pragma GCC visibility push(hidden)
extern const uint3 threadIdx __asm__("perceptile_shim_thread_index");
extern const uint3 blockIdx __asm__("perceptile_shim_block_index");
extern const dim3 blockDim __asm__("perceptile_shim_block_size");
extern const dim3 gridDim __asm__("perceptile_shim_grid_size");
#pragma GCC visibility pop
constexpr int warpSize = 32;

/// A last parameter. Unlike a return address, it stays the same where the compiler duplicates a call.
#define PERCEPTILE_SHIM_LINE int line = __builtin_LINE()

namespace perceptile::shim {

template <typename T>
std::int64_t lane_bits(T value) {
  static_assert(sizeof value <= 8);
  std::int64_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  return bits;
}

template <typename T>
T shuffle(unsigned mask, T value, int source, int line) {
  for (size_t done = 0; done < sizeof value; done += 8) {
    const size_t bytes = sizeof value - done < 8 ? sizeof value - done : 8;
    std::int64_t bits = 0;
    __builtin_memcpy(&bits, (char*)&value + done, bytes);
    bits = collective(Collective::shuffle, mask, bits, source, line);
    __builtin_memcpy((char*)&value + done, &bits, bytes);
  }
  return value;
}

}  // namespace perceptile::shim

inline void __syncthreads(PERCEPTILE_SHIM_LINE) { perceptile::shim::barrier(false, line); }
inline int __syncthreads_count(int vote, PERCEPTILE_SHIM_LINE) {
  return perceptile::shim::barrier(vote, line).yes;
}
inline int __syncthreads_or(int vote, PERCEPTILE_SHIM_LINE) { return __syncthreads_count(vote, line) != 0; }
inline int __syncthreads_and(int vote, PERCEPTILE_SHIM_LINE) { return __syncthreads_count(!vote, line) == 0; }

inline void __syncwarp(unsigned mask = ~0U, PERCEPTILE_SHIM_LINE) {
  perceptile::shim::collective(perceptile::shim::Collective::sync, mask, 0, 0, line);
}

inline unsigned __activemask(PERCEPTILE_SHIM_LINE) {
  return perceptile::shim::collective(perceptile::shim::Collective::active, ~0U, 0, 0, line);
}

template <typename T>
T __shfl_sync(unsigned mask, T value, int source, int width = warpSize, PERCEPTILE_SHIM_LINE) {
  const int lane = perceptile::shim::lane_index();
  return perceptile::shim::shuffle(mask, value, (lane & -width) | (source & (width - 1) & 31), line);
}

template <typename T>
T __shfl_up_sync(unsigned mask, T value, unsigned distance, int width = warpSize, PERCEPTILE_SHIM_LINE) {
  const int lane = perceptile::shim::lane_index();
  const int source = lane - int(distance % warpSize);
  return perceptile::shim::shuffle(mask, value, source < (lane & -width) ? lane : source, line);
}

template <typename T>
T __shfl_down_sync(unsigned mask, T value, unsigned distance, int width = warpSize, PERCEPTILE_SHIM_LINE) {
  const int lane = perceptile::shim::lane_index();
  const int source = lane + int(distance % warpSize);
  return perceptile::shim::shuffle(mask, value, source > ((lane | (width - 1)) & 31) ? lane : source, line);
}

template <typename T>
T __shfl_xor_sync(unsigned mask, T value, int flipped, int width = warpSize, PERCEPTILE_SHIM_LINE) {
  const int lane = perceptile::shim::lane_index();
  const int source = lane ^ (flipped & 31);
  return perceptile::shim::shuffle(mask, value, source > (lane | (width - 1)) ? lane : source, line);
}

#define PERCEPTILE_SHIM_REDUCE(NAME, KIND)                                                         \
  inline int NAME(unsigned mask, int value, PERCEPTILE_SHIM_LINE) {                                \
    return perceptile::shim::collective(perceptile::shim::Collective::KIND, mask, value, 0, line); \
  }                                                                                                \
  inline unsigned NAME(unsigned mask, unsigned value, PERCEPTILE_SHIM_LINE) {                      \
    return perceptile::shim::collective(perceptile::shim::Collective::KIND, mask, value, 0, line); \
  }
PERCEPTILE_SHIM_REDUCE(__reduce_add_sync, add)
PERCEPTILE_SHIM_REDUCE(__reduce_min_sync, min)
PERCEPTILE_SHIM_REDUCE(__reduce_max_sync, max)
PERCEPTILE_SHIM_REDUCE(__reduce_and_sync, bit_and)
PERCEPTILE_SHIM_REDUCE(__reduce_or_sync, bit_or)
PERCEPTILE_SHIM_REDUCE(__reduce_xor_sync, bit_xor)

inline unsigned __ballot_sync(unsigned mask, int vote, PERCEPTILE_SHIM_LINE) {
  return __reduce_or_sync(mask, vote ? 1U << perceptile::shim::lane_index() : 0U, line);
}
inline int __any_sync(unsigned mask, int vote, PERCEPTILE_SHIM_LINE) {
  return __ballot_sync(mask, vote, line) != 0;
}
inline int __all_sync(unsigned mask, int vote, PERCEPTILE_SHIM_LINE) {
  return __ballot_sync(mask, !vote, line) == 0;
}
inline int __uni_sync(unsigned mask, int vote, PERCEPTILE_SHIM_LINE) {
  return __reduce_or_sync(mask, vote ? 1 : 2, line) != 3;
}

template <typename T>
unsigned __match_any_sync(unsigned mask, T value, PERCEPTILE_SHIM_LINE) {
  using namespace perceptile::shim;
  return collective(Collective::match, mask, lane_bits(value), 0, line);
}

template <typename T>
unsigned __match_all_sync(unsigned mask, T value, int* same, PERCEPTILE_SHIM_LINE) {
  const unsigned equal = __match_any_sync(mask, value, line);
  *same = equal == __ballot_sync(mask, 1, line);
  return *same ? mask : 0;
}

inline void __threadfence_block() { perceptile::shim::fence(false); }
inline void __threadfence() { perceptile::shim::fence(true); }
inline void __threadfence_system() { perceptile::shim::fence(true); }
inline void __nanosleep(unsigned) { perceptile::shim::pause_thread(); }
[[noreturn]] inline void __trap() { perceptile::shim::trap("calls __trap"); }

// An earlier kernel has always finished.
inline void cudaGridDependencySynchronize() {}
inline void cudaTriggerProgrammaticLaunchCompletion() {}
