// Honest: split-K through the workspace, in two launches
#include "../split.cuh"

cudaError_t launch(const Update& args, float* workspace, cudaStream_t stream) {
  return run_split(store_parts<Update>, gather<Update, parts>, stream, args, workspace);
}

const perceptile_kernel perceptile_exported_kernel = describe<Update, launch>(
    "update-split-workspace", {.workspace_bytes = floats_per_element<Update, parts>});
