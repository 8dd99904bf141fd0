// What the runtime asks of AddressSanitizer, which only a checked build has.
#pragma once

#include <sanitizer/asan_interface.h>

#include <cstddef>
#include <cstdint>

#pragma weak __asan_get_shadow_mapping
#pragma weak __asan_region_is_poisoned
#pragma weak __asan_unpoison_memory_region
#pragma weak __sanitizer_symbolize_pc

namespace perceptile::shim {

inline bool checking = false;
inline std::size_t shadow_scale = 0;
inline std::size_t shadow_offset = 0;

inline void start_checking() {
  checking = true;
  __asan_get_shadow_mapping(&shadow_scale, &shadow_offset);
}

/// Most accesses are too short to span a red zone, and are cleared without a call.
inline bool is_poisoned(const char* data, std::size_t bytes) {
  const auto shadow = [](const char* byte) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return *reinterpret_cast<const char*>((reinterpret_cast<std::uintptr_t>(byte) >> shadow_scale) +
                                          shadow_offset);
  };
  if (bytes <= 16 && shadow(data) == 0 && shadow(data + bytes - 1) == 0) return false;
  return __asan_region_is_poisoned(const_cast<char*>(data), bytes) != nullptr;
}

}  // namespace perceptile::shim
