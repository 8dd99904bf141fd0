__global__ void elu_forward_kernel(const float *x, float *y, float alpha, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[i] > 0.f ? x[i] : alpha * (expf(x[i]) - 1.f);
}

void elu_forward(const float *x, float *y, float alpha, int n)
{
    elu_forward_kernel<<<(n + 255) / 256, 256>>>(x, y, alpha, n);
}
