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
};

/* NOLINTEND(modernize-*) */

#endif
