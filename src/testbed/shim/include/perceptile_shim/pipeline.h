// Asynchronous copies finish at once, so a missing wait goes unnoticed.
#pragma once

#include "prelude.h"

PERCEPTILE_SHIM_INLINE void __pipeline_memcpy_async(void* to, const void* from, size_t bytes,
                                                    size_t zeros = 0) {
  // Whole vectors, so that their alignment is checked.
  if (zeros == 0 && bytes == 16) {
    *(uint4*)to = *(const uint4*)from;
  } else if (zeros == 0 && bytes == 8) {
    *(uint2*)to = *(const uint2*)from;
  } else {
    memcpy(to, from, bytes - zeros);
    memset((char*)to + bytes - zeros, 0, zeros);
  }
}

inline void __pipeline_commit() {}
inline void __pipeline_wait_prior(size_t) {}
