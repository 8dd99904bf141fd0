// Fault: Numerics: float atomics declared deterministic
// Caught by: memory
// Eight blocks add to each element in whatever order they arrive.
#include "../split.cuh"

const perceptile_kernel perceptile_exported_kernel = describe<Backward, launch_with_atomics<Backward>>(
    "atomics-called-deterministic", {.workspace_bytes = floats_per_element<Backward>});
