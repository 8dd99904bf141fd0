__global__ void DropoutBackwardKernel(const int count, const float* top_diff, const unsigned char* keep,
                                      const float scale, float* bottom_diff) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += blockDim.x * gridDim.x) {
    bottom_diff[i] = top_diff[i] * keep[i] * scale;
  }
}

void dropout_backward(int count, const float* top_diff, const unsigned char* keep, float scale, float* bottom_diff) {
  DropoutBackwardKernel<<<128, 256>>>(count, top_diff, keep, scale, bottom_diff);
}
