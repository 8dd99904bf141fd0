__global__ void fade_kernel(float *samples, int fadeLen)
{
    int t = blockIdx.x * blockDim.x + threadIdx.x;
    if (t < fadeLen)
        samples[t] *= (float)t / (float)fadeLen;
}

void fade_in(float *samples, int fadeLen)
{
    fade_kernel<<<(fadeLen + 63) / 64, 64>>>(samples, fadeLen);
}
