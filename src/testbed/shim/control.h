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
  PERCEPTILE_SHIM_DIVERGENT_BARRIER,
  PERCEPTILE_SHIM_WRONG_STREAM,
  PERCEPTILE_SHIM_RACE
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
  /* Totals since the object was loaded. Threads count even if no block is sampled. */
  void (*activity)(uint64_t* launches, uint64_t* blocks, uint64_t* threads);
  /* Since the last call, in a checked build: the kernels' accesses to global and shared memory, and those
   * that cannot overlap, which are the busiest thread's in each launch and those of host code. */
  void (*take_work)(uint64_t* work, uint64_t* span);
  /* From now on a launch runs only this many blocks: the last, the first, and others from all over its grid.
   * A copy or a fill touches only its last byte, or with 0 nothing. With -1 all is run. */
  void (*sample_blocks)(int count);
  /* Since the last call, while blocks are sampled: a hash of which launches were made, with which block
   * sizes, along which of the grid's axes, and with what outcome. It also clears the last error. */
  uint64_t (*take_route)(void);
  /* Since the last call, while blocks are sampled: the blocks of each of the first `room` launches. Returns
   * how many launches there were. */
  size_t (*take_grids)(uint64_t* blocks, size_t room);
  /* From now on every grid is cut to this many blocks along each axis; with 0, none is. Bit k of `spared`
   * exempts the k-th launch from now. */
  void (*cut_grids)(unsigned blocks, uint64_t spared);
  const char* (*error_name)(int error);
};
/* NOLINTEND(modernize-*) */

#endif
