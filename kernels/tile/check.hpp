#pragma once

#include <cuda_runtime_api.h>

#include <string>

#include "perceptile/error.hpp"

namespace perceptile {

struct CudaError : Error {
  CudaError(cudaError_t cause, const std::string& message) : Error(message), status(cause) {}

  cudaError_t status;
};

/// Turns a CUDA status into a CudaError. `doing` completes "the GPU failed to ...".
inline void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  static_cast<void>(cudaGetLastError());  // so that the next launch is not blamed for it
  throw CudaError(status, std::string("the GPU failed to ") + doing + ": " + cudaGetErrorString(status));
}

}  // namespace perceptile
