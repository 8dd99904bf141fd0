__global__ void OneHotKernel(const int* labels, float* out, int batch, int depth) {
  int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < batch * depth) {
    int b = index / depth;
    int d = index % depth;
    out[index] = labels[b] == d ? 1.0f : 0.0f;
  }
}

void one_hot(const int* labels, float* out, int batch, int depth) {
  OneHotKernel<<<(batch * depth + 255) / 256, 256>>>(labels, out, batch, depth);
}
