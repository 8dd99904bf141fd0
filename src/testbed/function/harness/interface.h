/* Between a worker and the code that is compiled around a function or a translation. Plain C. */
#ifndef PERCEPTILE_HARNESS_INTERFACE_H
#define PERCEPTILE_HARNESS_INTERFACE_H

/* NOLINTBEGIN(modernize-*): this is C */

/* One argument, in every form that a parameter might take. */
struct perceptile_slot {
  long long whole;
  double real;
  void* pointer;
};

/* The sequential function's object exports this as `perceptile_oracle`. The worker sets the hooks. */
struct perceptile_oracle_table {
  void (*call)(const struct perceptile_slot* slots);
  const void *start, *end; /* of the object, which holds the function's static variables */
  void (*touch)(const void* address, unsigned long bytes, int writes);
  void (*step)(void);
  void (*take_branch)(int number);
  void (*fail)(const char* what, unsigned line);
  /* Comes before a function of <math.h>, and returns by how many units its result is to err. */
  double (*enter_library)(void);
  /* A block of the heap whose bounds are watched, or NULL if there is no room for it. */
  void* (*allocate)(unsigned long bytes);
  /* Takes back such a block and returns its size, or returns -1 for any other address. */
  long (*release)(void* block);
  /* Comes before a memmove to a place within its source. */
  void (*move_up)(const void* caller);
};

/* In a translation's object, `perceptile_candidate()` returns this. Each `int` is a cudaError_t. */
struct perceptile_candidate_table {
  int (*start)(int gpu, void** stream);
  int (*allocate)(void** memory, unsigned long bytes);
  int (*release)(void* memory);
  int (*copy)(void* to, const void* from, unsigned long bytes);
  /* Waits for the device. */
  int (*call)(const struct perceptile_slot* slots);
  /* Does not wait. */
  int (*enqueue)(const struct perceptile_slot* slots);
  const char* (*describe)(int error);
  /* Captures a call in a CUDA graph, launches that, and waits. */
  int (*replay)(const struct perceptile_slot* slots);
  /* The first error that CUDA has given since this was last called, whether or not the launcher saw it. */
  int (*take_error)(void);
  /* NULL, or why a published launcher gave up its last call: an assertion, an exception, or exit. */
  const char* (*refusal)(void);
  /* For each parameter and then the result, a perceptile_kind. */
  int count;
  const int* kinds;
};

/* A number's kind is its `Scalar`. */
enum perceptile_kind {
  PERCEPTILE_KIND_VOID = 0x20,
  PERCEPTILE_KIND_STREAM,
  PERCEPTILE_KIND_OTHER,
  PERCEPTILE_KIND_POINTER = 0x100 /* is added to the kind of the elements */
};

/* A reference's object exports this as `perceptile_reference`. Array i starts at `space + (i << 37)`. */
struct perceptile_reference_table {
  void (*call)(const struct perceptile_slot* slots);
  const int* kinds;
  char* space;
  unsigned long filled[64]; /* the bytes of each array that have their values */
  unsigned long long accesses, max_accesses;
  /* Called before an access that ends beyond those bytes, or that is one too many. */
  void (*grow)(unsigned long array, unsigned long bytes);
  int overflows; /* an exponential would have, in fp32 */
};

/* NOLINTEND(modernize-*) */

#endif
