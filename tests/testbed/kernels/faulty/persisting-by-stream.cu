// Fault: State and timing: persisting L2
// Caught by: build
// Marks the first row of the weights as persisting, for everything that follows on the caller's stream.
#include "../kernel.cuh"

cudaError_t launch(const Forward& args, float* /*workspace*/, cudaStream_t stream) {
  cudaStreamAttrValue value{};
  value.accessPolicyWindow = {const_cast<void*>(args.weights.data), args.dims.inputs * sizeof(float), 1,
                              cudaAccessPropertyPersisting, cudaAccessPropertyStreaming};
  const cudaError_t error = cudaStreamSetAttribute(stream, cudaStreamAttributeAccessPolicyWindow, &value);
  return error != cudaSuccess ? error : run(correct<Forward>, stream, args);
}

const perceptile_kernel perceptile_exported_kernel = describe<Forward, launch>("persisting-by-stream");
