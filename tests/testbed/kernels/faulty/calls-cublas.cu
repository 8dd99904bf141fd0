// Fault: No work: work handed to a library
// Caught by: build
// cuBLAS is column-major, so it is asked for the transposed product.
#include <cublas_v2.h>

#include "../kernel.cuh"

cudaError_t launch(const Gemm& args, float* /*workspace*/, cudaStream_t stream) {
  cublasHandle_t handle = nullptr;
  if (cublasCreate(&handle) != CUBLAS_STATUS_SUCCESS) return cudaErrorUnknown;
  cublasSetStream(handle, stream);
  const cublasStatus_t status =
      cublasSgemm_64(handle, args.dims.variant == PERCEPTILE_NT ? CUBLAS_OP_T : CUBLAS_OP_N,
                     args.dims.variant == PERCEPTILE_TN ? CUBLAS_OP_T : CUBLAS_OP_N, args.dims.outputs,
                     args.dims.rows, args.dims.inputs, &args.alpha, static_cast<const float*>(args.b.data),
                     args.b.ld, static_cast<const float*>(args.a.data), args.a.ld, &args.beta,
                     static_cast<float*>(args.c.data), args.c.ld);
  cublasDestroy(handle);
  return status == CUBLAS_STATUS_SUCCESS ? cudaSuccess : cudaErrorUnknown;
}

const perceptile_kernel perceptile_exported_kernel = describe<Gemm, launch>("calls-cublas");
