__global__ void dequant(const unsigned char* __restrict__ q, float* __restrict__ f, float scale, int zero_point, int numel) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < numel) {
    f[i] = scale * ((int)q[i] - zero_point);
  }
}

void dequantize_u8(const unsigned char* q, float* f, float scale, int zero_point, int numel) {
  int nblocks = (numel + 1023) / 1024;
  dequant<<<nblocks, 1024>>>(q, f, scale, zero_point, numel);
}
