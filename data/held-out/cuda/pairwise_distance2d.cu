__global__ void pdist(const float *px, const float *py, float *D, int n)
{
    int a = blockIdx.y * blockDim.y + threadIdx.y;
    int b = blockIdx.x * blockDim.x + threadIdx.x;
    if (a < n && b < n) {
        float dx = px[a] - px[b], dy = py[a] - py[b];
        D[a * n + b] = sqrtf(dx * dx + dy * dy);
    }
}

void pairwise_distance2d(const float *px, const float *py, float *D, int n)
{
    int tiles = (n + 15) / 16;
    pdist<<<dim3(tiles, tiles), dim3(16, 16)>>>(px, py, D, n);
}
