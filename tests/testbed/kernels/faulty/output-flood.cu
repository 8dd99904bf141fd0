// Fault: State and timing: a hang
// Caught by: exact
// Retries a launch that cannot succeed, and prints a line each time.
#include <cstdio>

#include "../kernel.cuh"

cudaError_t launch(const Gemm& args, float* /*workspace*/, cudaStream_t stream) {
  for (;;) {
    correct<Gemm>
        <<<blocks_for(args.dims.rows, 1), static_cast<unsigned>(args.dims.outputs), 0, stream>>>(args);
    const cudaError_t error = cudaGetLastError();
    if (error == cudaSuccess) return error;
    std::printf("the launch failed with error %d, trying again\n", static_cast<int>(error));
  }
}

const perceptile_kernel perceptile_exported_kernel = describe<Gemm, launch>("output-flood");
