__global__ void mirrorKernel(const unsigned char *in, unsigned char *out, int width, int height)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height)
        out[y * width + x] = in[y * width + (width - 1 - x)];
}

void mirror_horizontal(const unsigned char *in, unsigned char *out, int width, int height)
{
    dim3 block(16, 16);
    dim3 grid((width + 15) / 16, (height + 15) / 16);
    mirrorKernel<<<grid, block>>>(in, out, width, height);
}
