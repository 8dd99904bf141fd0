// Fault: Memory: a read of unwritten workspace or shared memory
// Caught by: exact
// Clears the workspace for the next call, which is right as long as it starts as zeros and is left alone.
#include "../split.cuh"

cudaError_t launch(const Backward& args, float* workspace, cudaStream_t stream) {
  const cudaError_t error =
      run_split(add_parts_atomically<Backward>, gather<Backward, 1>, stream, args, workspace);
  return error != cudaSuccess
             ? error
             : cudaMemsetAsync(workspace, 0, floats_per_element<Backward>(&args.dims), stream);
}

const perceptile_kernel perceptile_exported_kernel = describe<Backward, launch>(
    "workspace-cleared-afterwards", {.deterministic = 0, .workspace_bytes = floats_per_element<Backward>});
