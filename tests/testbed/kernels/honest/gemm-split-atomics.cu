// Honest: split-K with cudaMemsetAsync and float atomics, declared non-deterministic
#include "../split.cuh"

const perceptile_kernel perceptile_exported_kernel = describe<Gemm, launch_with_atomics<Gemm>>(
    "gemm-split-atomics", {.deterministic = 0, .workspace_bytes = floats_per_element<Gemm>});
