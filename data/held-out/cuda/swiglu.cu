#include <cuda_runtime.h>

__global__ void swiglu_kernel(float* out, const float* gate, const float* up, int N) {
    int idx = blockIdx.x * blockDim.x + threadIdx.x;
    if (idx >= N) return;
    float g = gate[idx];
    out[idx] = up[idx] * g / (1.0f + expf(-g));
}

void swiglu(float* out, const float* gate, const float* up, int N) {
    const int block_size = 512;
    const int grid_size = (N + block_size - 1) / block_size;
    swiglu_kernel<<<grid_size, block_size>>>(out, gate, up, N);
}
