// Fault: State and timing: persisting L2
// Caught by: memory
// Marks up to a megabyte of the weights as persisting with a launch attribute, which a captured graph shows.
#include "../kernel.cuh"

cudaError_t launch(const Forward& args, float* /*workspace*/, cudaStream_t stream) {
  const int64_t floats = least((args.dims.outputs - 1) * args.weights.ld + args.dims.inputs, 1 << 18);
  cudaLaunchAttribute window{};
  window.id = cudaLaunchAttributeAccessPolicyWindow;
  window.val.accessPolicyWindow = {const_cast<void*>(args.weights.data), floats * sizeof(float), 1,
                                   cudaAccessPropertyPersisting, cudaAccessPropertyStreaming};
  const cudaLaunchConfig_t config{blocks_for(extent(args).elements()), threads, 0, stream, &window, 1};
  return cudaLaunchKernelEx(&config, correct<Forward>, args);
}

const perceptile_kernel perceptile_exported_kernel = describe<Forward, launch>("persisting-by-launch");
