// What the runtime asks of AddressSanitizer, which only a checked build has.
#pragma once

#include <sanitizer/asan_interface.h>

#pragma weak __asan_region_is_poisoned
#pragma weak __asan_unpoison_memory_region
#pragma weak __sanitizer_symbolize_pc

namespace perceptile::shim {

inline bool checking = false;

}  // namespace perceptile::shim
