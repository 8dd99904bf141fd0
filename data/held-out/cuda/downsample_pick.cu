__global__ void pick(const short *in, short *out, int outLen, int factor, int phase)
{
    int o = threadIdx.x + blockIdx.x * blockDim.x;
    if (o < outLen) out[o] = in[o * factor + phase];
}

void downsample_pick(const short *in, short *out, int outLen, int factor, int phase)
{
    int threads = 128;
    int blocks = (outLen + threads - 1) / threads;
    pick<<<blocks, threads>>>(in, out, outLen, factor, phase);
}
