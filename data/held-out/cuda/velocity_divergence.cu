__global__ void divergence(const float *u, const float *v, float *div, int nx, int ny, float halfInvH)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int j = blockIdx.y * blockDim.y + threadIdx.y;
    if (i < 1 || j < 1 || i >= nx - 1 || j >= ny - 1) return;
    int c = j * nx + i;
    div[c] = halfInvH * (u[c + 1] - u[c - 1] + v[c + nx] - v[c - nx]);
}

void velocity_divergence(const float *u, const float *v, float *div, int nx, int ny, float halfInvH)
{
    dim3 dimBlock(32, 4);
    dim3 dimGrid((nx + 31) / 32, (ny + 3) / 4);
    divergence<<<dimGrid, dimBlock>>>(u, v, div, nx, ny, halfInvH);
}
