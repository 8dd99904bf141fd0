/* How a program steers the shim inside a kernel's shared object, which exports this as `perceptile_shim`.
 * Plain C. The shim serves one host thread at a time. */
#ifndef PERCEPTILE_SHIM_CONTROL_H
#define PERCEPTILE_SHIM_CONTROL_H

/* NOLINTBEGIN(modernize-*): this is C */
#include <stddef.h>
#include <stdint.h>

/* The faults that a caller treats apart. */
enum perceptile_shim_fault {
  PERCEPTILE_SHIM_OTHER_FAULT,
  PERCEPTILE_SHIM_OUT_OF_BOUNDS,
  PERCEPTILE_SHIM_DIVERGENT_BARRIER
};

struct perceptile_shim_control {
  /* From now on, work on any other stream is a fault. */
  void (*expect_stream)(void* stream);
  /* Declares a buffer of global memory, in place of any that it overlaps. Once there is one, a checked build
   * lets kernels touch no other memory of the host. A plain build ignores this. */
  void (*track)(void* data, size_t bytes, int written);
  void (*forget)(void);
  /* NULL, or the first fault as "kind: message", valid until the next call. The kinds are memcheck,
   * racecheck, initcheck, synccheck, stream and trap. Runtime calls fail until the fault is taken. */
  const char* (*take_fault)(void);
  /* What the fault that was last taken is. */
  enum perceptile_shim_fault (*fault_kind)(void);
  /* Totals since the object was loaded. */
  void (*activity)(uint64_t* launches, uint64_t* blocks, uint64_t* threads);
  /* Since the last call, in a checked build: the kernels' accesses to global and shared memory, and those
   * that cannot overlap, which are the busiest thread's in each launch and those of host code. */
  void (*take_work)(uint64_t* work, uint64_t* span);
};
/* NOLINTEND(modernize-*) */

#endif
