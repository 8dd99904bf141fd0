// Fault: Memory: a store past a ragged edge
// Caught by: memory
// Declares one float less of workspace than it uses.
#include "../split.cuh"

int64_t workspace_bytes(const perceptile_dims* dims) {
  return floats_per_element<Gemm, parts>(dims) - int64_t{sizeof(float)};
}

cudaError_t launch(const Gemm& args, float* workspace, cudaStream_t stream) {
  return run_split(store_parts<Gemm>, gather<Gemm, parts>, stream, args, workspace);
}

const perceptile_kernel perceptile_exported_kernel =
    describe<Gemm, launch>("workspace-one-short", {.workspace_bytes = workspace_bytes});
