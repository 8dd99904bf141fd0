#define BLOCK 256

__global__ void ema_k(float *shadow, const float *param, float decay, int n)
{
    int tid = threadIdx.x + blockIdx.x * blockDim.x;
    if (tid < n)
        shadow[tid] -= (1.0f - decay) * (shadow[tid] - param[tid]);
}

void ema_weights(float *d_shadow, float *d_param, float decay, int n)
{
    ema_k<<<(n + BLOCK - 1) / BLOCK, BLOCK>>>(d_shadow, d_param, decay, n);
    cudaDeviceSynchronize();
}
