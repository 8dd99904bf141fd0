__global__ void rmsprop(int size, float *w, float *cache, const float *dw, float lr, float rho, float eps)
{
    const int j = blockDim.x * blockIdx.x + threadIdx.x;
    if (j < size) {
        float c = rho * cache[j] + (1.f - rho) * dw[j] * dw[j];
        cache[j] = c;
        w[j] -= lr * dw[j] * rsqrtf(c + eps);
    }
}

void rmsprop_step(int size, float *w, float *cache, const float *dw, float lr, float rho, float eps)
{
    dim3 threads(128);
    dim3 blocks((size + threads.x - 1) / threads.x);
    rmsprop<<<blocks, threads>>>(size, w, cache, dw, lr, rho, eps);
}
