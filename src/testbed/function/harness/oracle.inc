/* Linked with the sequential function, which is compiled with ThreadSanitizer's, UndefinedBehaviorSanitizer's and
 * coverage calls but with none of their libraries: the calls go to the worker. Plain C, compiled at run time. */
#include <sys/mman.h>

#include "interface.h"

static void call(const struct perceptile_slot* slots);
extern const char __ehdr_start[], _end[];
struct perceptile_oracle_table perceptile_oracle = {call, __ehdr_start, _end};

/* Static initialisers run before the worker has filled the table. */
#define TELL(hook, ...) if (perceptile_oracle.hook) perceptile_oracle.hook(__VA_ARGS__)

#define ACCESSES(kind, bytes) \
  void __tsan_##kind##read##bytes(void* at) { TELL(touch, at, bytes, 0); } \
  void __tsan_##kind##write##bytes(void* at) { TELL(touch, at, bytes, 1); }
ACCESSES(, 1) ACCESSES(, 2) ACCESSES(, 4) ACCESSES(, 8) ACCESSES(, 16)
ACCESSES(unaligned_, 2) ACCESSES(unaligned_, 4) ACCESSES(unaligned_, 8) ACCESSES(unaligned_, 16)
void __tsan_read_range(const void* at, unsigned long bytes) { TELL(touch, at, bytes, 0); }
void __tsan_write_range(void* at, unsigned long bytes) { TELL(touch, at, bytes, 1); }
void __tsan_init(void) {}
void __tsan_vptr_update(void) {}
char __tsan_atomic8_load(const char* at) { return *at; }
void __sanitizer_cov_trace_pc(void) {
  TELL(step);
#ifdef PERCEPTILE_BLOCKS
  TELL(take_branch, ((const char*)__builtin_return_address(0) - __ehdr_start) / 4 % PERCEPTILE_BLOCKS);
#endif
}
void perceptile_take_branch(int number) { TELL(take_branch, number); }

struct place { const char* file; unsigned line; };
#define UNDEFINED(check, what) void __ubsan_handle_##check(struct place* at) { TELL(fail, what, at->line); }
UNDEFINED(add_overflow, "overflows an integer")
UNDEFINED(sub_overflow, "overflows an integer")
UNDEFINED(mul_overflow, "overflows an integer")
UNDEFINED(negate_overflow, "overflows an integer")
UNDEFINED(divrem_overflow, "divides an integer by zero")
UNDEFINED(shift_out_of_bounds, "shifts out of range")
UNDEFINED(out_of_bounds, "indexes an array out of its bounds")
UNDEFINED(type_mismatch_v1, "uses a misaligned pointer")
UNDEFINED(float_cast_overflow, "converts a float to an integer that cannot hold it")
UNDEFINED(vla_bound_not_positive, "declares an array with no elements")
UNDEFINED(missing_return, "ends without returning a value")
UNDEFINED(builtin_unreachable, "reaches code that it calls unreachable")

/* The linker sends the function's calls of NAME to __wrap_NAME. */
void* __wrap_memmove(void* to, const void* from, unsigned long bytes) {
  if (from < to && to < from + bytes) TELL(move_up, __builtin_return_address(0));
  __tsan_read_range(from, bytes);
  __tsan_write_range(to, bytes);
  for (unsigned long i = 0; i < bytes; ++i) {
    const unsigned long at = to < from ? i : bytes - 1 - i;
    ((char*)to)[at] = ((const char*)from)[at];
  }
  return to;
}
void* __wrap_memcpy(char* to, const char* from, unsigned long bytes) {
  if (to != from && to < from + bytes && from < to + bytes) TELL(fail, "calls memcpy on memory that overlaps", 0);
  return __wrap_memmove(to, from, bytes);
}
void* __wrap_memset(char* to, int value, unsigned long bytes) {
  __tsan_write_range(to, bytes);
  while (bytes > 0) to[--bytes] = (char)value;
  return to;
}

void* __real_malloc(unsigned long bytes);
void* __real_realloc(void* block, unsigned long bytes);
void __real_free(void* block);
static long release(void* block) { return perceptile_oracle.release ? perceptile_oracle.release(block) : -1; }
void* __wrap_malloc(unsigned long bytes) {
  void* block = perceptile_oracle.allocate ? perceptile_oracle.allocate(bytes) : 0;
  return block ? block : __real_malloc(bytes);
}
void* __wrap_calloc(unsigned long count, unsigned long size) {
  unsigned long bytes;
  char* block = __builtin_mul_overflow(count, size, &bytes) ? 0 : __wrap_malloc(bytes);
  while (block && bytes > 0) block[--bytes] = 0;
  return block;
}
void* __wrap_realloc(char* block, unsigned long bytes) {
  char* moved = __wrap_malloc(bytes);
  if (!moved || !block) return moved;
  const long kept = release(block);
  if (kept < 0) {
    if (release(moved) < 0) __real_free(moved);
    return __real_realloc(block, bytes);
  }
  for (unsigned long i = 0; i < bytes && i < kept; ++i) moved[i] = block[i];
  return moved;
}
void __wrap_free(void* block) { if (release(block) < 0) __real_free(block); }
/* C++'s new and delete, for one object and for an array. */
#define HEAP(new, delete) \
  void* __wrap_##new(unsigned long bytes) { \
    void* block = __wrap_malloc(bytes); \
    if (!block) TELL(fail, "takes more memory than there is", 0); \
    return block; \
  } \
  void __wrap_##delete(void* block) { __wrap_free(block); } \
  void __wrap_##delete##m(void* block) { __wrap_free(block); }
HEAP(_Znwm, _ZdlPv) HEAP(_Znam, _ZdaPv)

/* Stored bundles call this. It gives a table of a matrix's rows, between pages that fault. With a width of 1 an entry
 * points to its row. With 3 it is a std::vector, which also points to the row's end twice. */
void* perceptile_row_table(const char* first, const char* second, int width, int number) {
  const long rows = 1 << 19, reach = 1L << 33;
  static const char** tables[64];
  if (tables[number] == 0) {
    const char** range = mmap(0, 2 * reach * sizeof(char*), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    tables[number] = range + reach;
    mprotect(tables[number], rows * width * sizeof(char*), PROT_READ | PROT_WRITE);
  }
  const char** table = tables[number];
  for (long row = 0; row < rows; ++row) {
    for (int at = 0; at < width; ++at) table[row * width + at] = first + (row + (at > 0)) * (second - first);
  }
  return table;
}

/* A device's library may miss by a few units where this one does not. */
#define LIBRARY(name, real, unit, parameters, arguments) \
  real __real_##name parameters; \
  real __wrap_##name parameters { \
    const double miss = perceptile_oracle.enter_library ? perceptile_oracle.enter_library() : 0; \
    const real result = (real)(__real_##name arguments * (1 + miss * (unit))); \
    TELL(step); /* which lets the caller's next operation round at random again */ \
    return result; \
  }
#define UNARY(name) LIBRARY(name, double, 0x1p-52, (double x), (x)) LIBRARY(name##f, float, 0x1p-23, (float x), (x))
#define BINARY(name) \
  LIBRARY(name, double, 0x1p-52, (double x, double y), (x, y)) LIBRARY(name##f, float, 0x1p-23, (float x, float y), (x, y))
/* These would follow the worker's changes to the rounding mode. */
#define NEAREST(name, result, float_result) \
  LIBRARY(name, result, 0, (double x), (x)) LIBRARY(name##f, float_result, 0, (float x), (x))
