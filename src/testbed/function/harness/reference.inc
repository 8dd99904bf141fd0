/* Linked with a reference, which is compiled with ThreadSanitizer's calls but not with its library. Plain C,
 * compiled at run time. */
#include <math.h>
#include <stdlib.h>

#include "interface.h"

extern struct perceptile_reference_table perceptile_reference;

static inline void touch(const void* at, unsigned long bytes) {
  struct perceptile_reference_table* table = &perceptile_reference;
  const unsigned long offset = (const char*)at - table->space;
  const unsigned long array = offset >> 37, end = (offset & ((1UL << 37) - 1)) + bytes;
  if (array < 64 && bytes > 0 && (++table->accesses > table->max_accesses || end > table->filled[array]))
    table->grow(array, end);
}

#define ACCESSES(kind, bytes) \
  void __tsan_##kind##read##bytes(void* at) { touch(at, bytes); } \
  void __tsan_##kind##write##bytes(void* at) { touch(at, bytes); }
ACCESSES(, 1) ACCESSES(, 2) ACCESSES(, 4) ACCESSES(, 8) ACCESSES(, 16)
ACCESSES(unaligned_, 2) ACCESSES(unaligned_, 4) ACCESSES(unaligned_, 8) ACCESSES(unaligned_, 16)
void __tsan_read_range(const void* at, unsigned long bytes) { touch(at, bytes); }
void __tsan_write_range(void* at, unsigned long bytes) { touch(at, bytes); }
void __tsan_init(void) {}
void __tsan_vptr_update(void) {}
char __tsan_atomic8_load(const char* at) { return *at; }

/* The linker sends the reference's calls of NAME to __wrap_NAME. The shim's headers have names of their own. */
void* __real_memmove(void*, const void*, unsigned long);
void* __real_memset(void*, int, unsigned long);
void* __wrap_memmove(void* to, const void* from, unsigned long bytes) {
  touch(from, bytes);
  touch(to, bytes);
  return __real_memmove(to, from, bytes);
}
void* __wrap_memset(void* to, int value, unsigned long bytes) {
  touch(to, bytes);
  return __real_memset(to, value, bytes);
}
void* __wrap_memcpy(void*, const void*, unsigned long) __attribute__((alias("__wrap_memmove")));
void* perceptile_shim_move(void*, const void*, unsigned long) __attribute__((alias("__wrap_memmove")));
void* perceptile_shim_fill(void*, int, unsigned long) __attribute__((alias("__wrap_memset")));
void perceptile_shim_assert(void) { abort(); }

/* With the range of fp32, since a case is of no use if the reference itself needs more. */
double __real_exp(double);
double __wrap_exp(double x) {
  if (!__builtin_isgreater(x, 88.7)) return __builtin_isless(x, -104) ? 0 : __real_exp(x);
  perceptile_reference.overflows = 1;
  return INFINITY;
}
