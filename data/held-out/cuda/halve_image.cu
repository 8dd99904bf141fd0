__global__ void halve(const float *src, float *dst, int dw, int dh, int spitch)
{
    const int col = threadIdx.x + blockIdx.x * blockDim.x;
    const int row = threadIdx.y + blockIdx.y * blockDim.y;
    if (col < dw && row < dh) {
        const float *s = src + 2 * row * spitch + 2 * col;
        dst[row * dw + col] = 0.25f * (s[0] + s[1] + s[spitch] + s[spitch + 1]);
    }
}

void halve_image(const float *src, float *dst, int dw, int dh, int spitch)
{
    dim3 blk(8, 8), grd((dw + 7) / 8, (dh + 7) / 8);
    halve<<<grd, blk>>>(src, dst, dw, dh, spitch);
}
