__global__ void gmp_kernel(const float *in, float *out, int planes, int area)
{
    int p = blockIdx.x * blockDim.x + threadIdx.x;
    if (p >= planes) return;
    float m = in[p * area];
    for (int s = 1; s < area; ++s)
        m = fmaxf(m, in[p * area + s]);
    out[p] = m;
}

void global_max_pool(const float *in, float *out, int planes, int area)
{
    gmp_kernel<<<(planes + 127) / 128, 128>>>(in, out, planes, area);
}
