// Atomics, and the loads and stores with cache hints.
#pragma once

#include <type_traits>

#include "engine.h"

/// Inlined, an access is reported at the caller's line.
#define PERCEPTILE_SHIM_INLINE [[gnu::always_inline]] inline

namespace perceptile::shim {

template <typename T, typename Update>
PERCEPTILE_SHIM_INLINE T atomically(T* address, Update update, bool compares = false) {
  using Bits = std::conditional_t<sizeof(T) == 2, std::uint16_t,
                                  std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>;
  const Bits bits = atomic_begin(address, sizeof(T), compares);
  const T old = __builtin_bit_cast(T, bits);
  atomic_end(address, sizeof(T), bits, __builtin_bit_cast(Bits, T(update(old))));
  return old;
}

}  // namespace perceptile::shim

#define PERCEPTILE_SHIM_ATOMIC(NAME, RESULT)                                     \
  template <typename T>                                                          \
  PERCEPTILE_SHIM_INLINE T NAME(T* address, std::common_type_t<T> value) {       \
    return perceptile::shim::atomically(address, [=](T old) { return RESULT; }); \
  }
#define PERCEPTILE_SHIM_ATOMICS(SCOPE)                                                  \
  PERCEPTILE_SHIM_ATOMIC(atomicAdd##SCOPE, old + value)                                 \
  PERCEPTILE_SHIM_ATOMIC(atomicSub##SCOPE, old - value)                                 \
  PERCEPTILE_SHIM_ATOMIC(atomicExch##SCOPE, value)                                      \
  PERCEPTILE_SHIM_ATOMIC(atomicMin##SCOPE, value < old ? value : old)                   \
  PERCEPTILE_SHIM_ATOMIC(atomicMax##SCOPE, value > old ? value : old)                   \
  PERCEPTILE_SHIM_ATOMIC(atomicInc##SCOPE, old >= value ? 0 : old + 1)                  \
  PERCEPTILE_SHIM_ATOMIC(atomicDec##SCOPE, old == 0 || old > value ? value : old - 1)   \
  PERCEPTILE_SHIM_ATOMIC(atomicAnd##SCOPE, (old & value))                               \
  PERCEPTILE_SHIM_ATOMIC(atomicOr##SCOPE, old | value)                                  \
  PERCEPTILE_SHIM_ATOMIC(atomicXor##SCOPE, old ^ value)                                 \
  template <typename T>                                                                 \
  PERCEPTILE_SHIM_INLINE T atomicCAS##SCOPE(T* address, std::common_type_t<T> expected, \
                                            std::common_type_t<T> value) {              \
    return perceptile::shim::atomically(                                                \
        address, [=](T old) { return old == expected ? value : old; }, true);           \
  }
PERCEPTILE_SHIM_ATOMICS()
PERCEPTILE_SHIM_ATOMICS(_block)
PERCEPTILE_SHIM_ATOMICS(_system)

PERCEPTILE_SHIM_INLINE float2 atomicAdd(float2* address, float2 value) {
  return {atomicAdd(&address->x, value.x), atomicAdd(&address->y, value.y)};
}

PERCEPTILE_SHIM_INLINE float4 atomicAdd(float4* address, float4 value) {
  return {atomicAdd(&address->x, value.x), atomicAdd(&address->y, value.y), atomicAdd(&address->z, value.z),
          atomicAdd(&address->w, value.w)};
}

#define PERCEPTILE_SHIM_LOAD(NAME)                  \
  template <typename T>                             \
  PERCEPTILE_SHIM_INLINE T NAME(const T* address) { \
    return *address;                                \
  }
#define PERCEPTILE_SHIM_STORE(NAME)                                           \
  template <typename T>                                                       \
  PERCEPTILE_SHIM_INLINE void NAME(T* address, std::common_type_t<T> value) { \
    *address = value;                                                         \
  }
PERCEPTILE_SHIM_LOAD(__ldg)
PERCEPTILE_SHIM_LOAD(__ldca)
PERCEPTILE_SHIM_LOAD(__ldcg)
PERCEPTILE_SHIM_LOAD(__ldcs)
PERCEPTILE_SHIM_LOAD(__ldcv)
PERCEPTILE_SHIM_LOAD(__ldlu)
PERCEPTILE_SHIM_STORE(__stcg)
PERCEPTILE_SHIM_STORE(__stcs)
PERCEPTILE_SHIM_STORE(__stwb)
PERCEPTILE_SHIM_STORE(__stwt)
