__global__ void roll_kernel(const float *src, float *dst, int len, int shift)
{
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < len; i += gridDim.x * blockDim.x)
        dst[(i + shift) % len] = src[i];
}

void circular_shift(const float *src, float *dst, int len, int shift)
{
    roll_kernel<<<32, 256>>>(src, dst, len, shift);
}
