#include "kernel.cu"

cudaError_t saxpy_launch(int n, float a, const float* x, float* y, cudaStream_t stream) {
  if (n > 0) saxpy_kernel<<<(n + 255) / 256, 256, 0, stream>>>(n, a, x, y);
  return cudaGetLastError();
}
