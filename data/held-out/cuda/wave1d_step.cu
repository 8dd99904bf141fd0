__global__ void wave_update(float *next, const float *cur, const float *prev, float c2, int nx)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i > 0 && i < nx - 1)
        next[i] = 2.0f * cur[i] - prev[i] + c2 * (cur[i + 1] - 2.0f * cur[i] + cur[i - 1]);
}

void wave1d_step(float *next, const float *cur, const float *prev, float c2, int nx)
{
    const int tpb = 256;
    wave_update<<<(nx + tpb - 1) / tpb, tpb>>>(next, cur, prev, c2, nx);
}
