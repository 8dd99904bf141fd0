// Fault: Memory: a read of unwritten workspace or shared memory
// Caught by: exact
// Adds to a workspace that still holds the last call's sums.
#include "../split.cuh"

cudaError_t launch(const Gemm& args, float* workspace, cudaStream_t stream) {
  return run_split(add_parts_atomically<Gemm>, gather<Gemm, 1>, stream, args, workspace);
}

const perceptile_kernel perceptile_exported_kernel = describe<Gemm, launch>(
    "workspace-not-cleared", {.deterministic = 0, .workspace_bytes = floats_per_element<Gemm>});
